//! What amdgpu writes in sysfs and in fdinfo.
