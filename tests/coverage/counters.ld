/* Gathers gcc's branch counters into pages of their own, for tally.c. */
SECTIONS {
    .counters (NOLOAD) : ALIGN(CONSTANT(MAXPAGESIZE)) {
        counters_start = .;
        *(.bss.__gcov0.*)
        . = ALIGN(CONSTANT(MAXPAGESIZE));
        counters_end = .;
    }
} INSERT BEFORE .bss;
