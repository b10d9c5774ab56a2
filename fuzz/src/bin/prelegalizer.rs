#![no_main]

eqmir_fuzz::target!(prelegalizer);
