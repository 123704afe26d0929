//! What NVIDIA's Xid errors mean.
