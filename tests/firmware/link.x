/* QEMU's mps2-an386, a Cortex-M4F. The budget is checked by measuring, so there is room to exceed it. */
MEMORY {
  FLASH : ORIGIN = 0x00000000, LENGTH = 512K
  RAM : ORIGIN = 0x20000000, LENGTH = 64K
}

ENTRY(reset)
stack_bottom = ORIGIN(RAM);
stack_top = ORIGIN(RAM) + LENGTH(RAM);

SECTIONS {
  .text : {
    LONG(stack_top); LONG(reset); LONG(fault); LONG(fault);
    *(.text .text.*)
  } > FLASH
  .rodata : { *(.rodata .rodata.*) } > FLASH
  .data : { *(.data .data.* .bss .bss.*) } > RAM
  /DISCARD/ : { *(.ARM.exidx .ARM.exidx.*) }
}

ASSERT(SIZEOF(.data) == 0, "mutable statics are neither initialised nor counted: keep all state on the stack")
