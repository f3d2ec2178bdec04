//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// SPREAD fills X with the byte in AX.
#define SPREAD(X) \
	IMULL $0x01010101, AX; \
	MOVL AX, X; \
	PSHUFD $0, X, X

// SETUP leaves the room in DI up to R8, the values from R9 on, of which there
// are R10 and R11 are done, and the bytes to stop at in X0, AX and up to X2.
#define SETUP \
	SPREAD(X1); \
	MOVL $0x22, AX; \
	SPREAD(X0); \
	MOVL $0x1f, AX; \
	SPREAD(X2); \
	ADDQ DI, R8; \
	XORL R11, R11

// TEXT_AT leaves the text of the Value at R9+at in SI and CX. It gives up on any
// other value, on empty text, if there is little room, and if reading beyond the
// text could touch the next page.
#define TEXT_AT(at) \
	CMPB (at+Value_kind)(R9), $const_KindString; \
	JNE done; \
	MOVQ (at+Value_ref)(R9), SI; \
	MOVQ (at+Value_n)(R9), CX; \
	TESTQ CX, CX; \
	JZ done; \
	LEAQ 96(DI)(CX*1), AX; \
	CMPQ AX, R8; \
	JHI done; \
	LEAQ -1(SI)(CX*1), AX; \
	ANDL $4095, AX; \
	CMPL AX, $(4096-32); \
	JAE done; \
	PREFETCHT0 768(DI)

// PLAIN copies 16 bytes to DX, and leaves in R a bit for each to stop at.
#define PLAIN(at, R) \
	MOVOU at(SI), X3; \
	MOVOU X3, at(DX); \
	MOVO X3, X4; \
	MOVO X3, X5; \
	PMINUB X2, X5; \
	PCMPEQB X3, X5; \
	PCMPEQB X0, X3; \
	PCMPEQB X1, X4; \
	POR X4, X3; \
	POR X5, X3; \
	PMOVMSKB X3, R

// COPY copies the text to DX by STEP and leaves DX after it, or gives up.
#define COPY(STEP) \
step: \
	STEP(0, AX); \
	STEP(16, BX); \
	SHLL $16, BX; \
	ORL BX, AX; \
	CMPQ CX, $32; \
	JLE last; \
	TESTL AX, AX; \
	JNZ done; \
	ADDQ $32, SI; \
	ADDQ $32, DX; \
	SUBQ $32, CX; \
	JMP step; \
last: \
	ADDQ CX, DX; \
	NEGQ CX; \
	SHLQ CX, AX; \
	TESTQ AX, AX; \
	JNZ done

// func copyPlainFields(room []byte, fields []Field) (done, size int)
TEXT ·copyPlainFields(SB), NOSPLIT, $0-64
	MOVQ room_base+0(FP), DI
	MOVQ room_len+8(FP), R8
	MOVQ fields_base+24(FP), R9
	MOVQ fields_len+32(FP), R10
	MOVL $0x5c, AX
	SETUP

next:
	CMPQ  R11, R10
	JGE   done
	TEXT_AT(Field_Value)
	MOVQ  Field_Key(R9), BX
	MOVQ  (keyText_json+8)(BX), AX
	CMPQ  AX, $32
	JHI   done
	MOVOU keyText_short(BX), X3
	MOVOU (keyText_short+16)(BX), X4
	MOVOU X3, (DI)
	MOVOU X4, 16(DI)
	MOVB  $0x22, (DI)(AX*1)
	LEAQ  1(DI)(AX*1), DX
	COPY(PLAIN)
	MOVB  $0x22, (DX)
	LEAQ  1(DX), DI
	ADDQ  $Field__size, R9
	INCQ  R11
	JMP   next

done:
	SUBQ room_base+0(FP), DI
	MOVQ R11, done+48(FP)
	MOVQ DI, size+56(FP)
	RET

// func copyPlainCells(room []byte, cells []Value, separator byte) (done, size int)
TEXT ·copyPlainCells(SB), NOSPLIT, $0-72
	MOVQ    room_base+0(FP), DI
	MOVQ    room_len+8(FP), R8
	MOVQ    cells_base+24(FP), R9
	MOVQ    cells_len+32(FP), R10
	MOVBLZX separator+48(FP), AX
	MOVL    AX, R12
	SETUP

	// One bit for each of + - = @, counted from +.
	MOVQ $(1<<0|1<<2|1<<18|1<<21), R13

next:
	CMPQ    R11, R10
	JGE     done
	TEXT_AT(0)
	MOVBLZX (SI), AX
	SUBL    $0x2b, AX
	MOVL    $63, BX
	CMPL    AX, BX
	CMOVLHI BX, AX
	BTQ     AX, R13
	JCS     done
	MOVQ    DI, DX
	COPY(PLAIN)
	MOVB    R12, (DX)
	LEAQ    1(DX), DI
	ADDQ    $Value__size, R9
	INCQ    R11
	JMP     next

done:
	SUBQ room_base+0(FP), DI
	MOVQ R11, done+56(FP)
	MOVQ DI, size+64(FP)
	RET

// LOWER copies 16 bytes to DX with the 26 from X0 on in lower case, and leaves
// in R a bit for each that is not ASCII.
#define LOWER(at, R) \
	MOVOU at(SI), X3; \
	PMOVMSKB X3, R; \
	MOVO X3, X4; \
	PSUBB X0, X4; \
	MOVO X4, X5; \
	PMINUB X1, X5; \
	PCMPEQB X4, X5; \
	PAND X2, X5; \
	POR X5, X3; \
	MOVOU X3, at(DX)

// func copyLowered(room []byte, values []*Value) (done, size int)
TEXT ·copyLowered(SB), NOSPLIT, $0-64
	MOVQ room_base+0(FP), DI
	MOVQ room_len+8(FP), R8
	MOVQ values_base+24(FP), R12
	MOVQ values_len+32(FP), R10
	MOVL $0x41, AX
	SPREAD(X0)
	MOVL $25, AX
	SPREAD(X1)
	MOVL $0x20, AX
	SPREAD(X2)
	ADDQ DI, R8
	XORL R11, R11

next:
	CMPQ  R11, R10
	JGE   done
	MOVQ  (R12)(R11*8), R9
	TESTQ R9, R9
	JZ    done
	TEXT_AT(0)
	MOVQ  DI, DX
	COPY(LOWER)
	MOVQ  DX, DI
	INCQ  R11
	JMP   next

done:
	SUBQ room_base+0(FP), DI
	MOVQ R11, done+48(FP)
	MOVQ DI, size+56(FP)
	RET
