//go:build !purego

#include "textflag.h"

#define REPEATED(name, word) \
	DATA name<>+0(SB)/8, $word; \
	DATA name<>+8(SB)/8, $word; \
	GLOBL name<>(SB), RODATA|NOPTR, $16

REPEATED(quotes, 0x2222222222222222)
REPEATED(backslashes, 0x5c5c5c5c5c5c5c5c)
REPEATED(lastControl, 0x1f1f1f1f1f1f1f1f)
REPEATED(caseBit, 0x2020202020202020)
REPEATED(lastLetter, 0x1919191919191919)

// SPREAD fills X with the byte in AX.
#define SPREAD(X) \
	IMULL $0x01010101, AX; \
	MOVL AX, X; \
	PSHUFD $0, X, X

// MATCH leaves in R one bit for each of 16 bytes that equals X0 or X1.
#define MATCH(at, R) \
	MOVOU at(SI), X2; \
	MOVO X2, X3; \
	PCMPEQB X0, X2; \
	PCMPEQB X1, X3; \
	POR X3, X2; \
	PMOVMSKB X2, R; \
	SHLQ $at, R

// func matchVector(src *byte, n int, a, b byte) uint64
TEXT ·matchVector(SB), NOSPLIT, $0-32
	MOVQ    src+0(FP), SI
	MOVBLZX a+16(FP), AX
	SPREAD(X0)
	MOVBLZX b+17(FP), AX
	SPREAD(X1)
	MATCH(0, AX)
	MATCH(16, BX)
	MATCH(32, DX)
	MATCH(48, DI)
	ORQ     BX, AX
	ORQ     DI, DX
	ORQ     DX, AX

	// Shift out the bits beyond n.
	MOVL    $64, CX
	XORL    BX, BX
	SUBQ    n+8(FP), CX
	CMOVQLT BX, CX
	SHLQ    CX, AX
	SHRQ    CX, AX
	MOVQ    AX, ret+24(FP)
	RET

// PLAIN copies 16 bytes and leaves in R a bit for each that JSON escapes.
#define PLAIN(at, R) \
	MOVOU at(SI)(DX*1), X3; \
	MOVOU X3, at(DI)(DX*1); \
	MOVO X3, X4; \
	MOVO X3, X5; \
	PMINUB X2, X5; \
	PCMPEQB X3, X5; \
	PCMPEQB X0, X3; \
	PCMPEQB X1, X4; \
	POR X4, X3; \
	POR X5, X3; \
	PMOVMSKB X3, R

// func copyPlainVector(dst, src *byte, n int) int
TEXT ·copyPlainVector(SB), NOSPLIT, $0-32
	MOVQ  dst+0(FP), DI
	MOVQ  src+8(FP), SI
	MOVQ  n+16(FP), CX
	MOVOU quotes<>(SB), X0
	MOVOU backslashes<>(SB), X1
	MOVOU lastControl<>(SB), X2
	XORL  DX, DX

step:
	PLAIN(0, AX)
	PLAIN(16, BX)
	SHLL  $16, BX
	ORL   BX, AX
	CMPQ  CX, $32
	JLE   last
	TESTL AX, AX
	JNZ   found
	ADDQ  $32, DX
	SUBQ  $32, CX
	JMP   step

last:
	BTSQ CX, AX

found:
	BSFQ AX, AX
	ADDQ DX, AX
	MOVQ AX, ret+24(FP)
	RET

// FLIP copies 16 bytes, with the case of the 26 from X0 on flipped, and leaves
// in R a bit for each that is not ASCII.
#define FLIP(at, R) \
	MOVOU at(SI), X3; \
	PMOVMSKB X3, R; \
	MOVO X3, X4; \
	PSUBB X0, X4; \
	MOVO X4, X5; \
	PMINUB X1, X5; \
	PCMPEQB X4, X5; \
	PAND X2, X5; \
	PXOR X5, X3; \
	MOVOU X3, at(DI)

// func flipCaseVector(dst, src *byte, n int, first byte) bool
TEXT ·flipCaseVector(SB), NOSPLIT, $0-33
	MOVQ    dst+0(FP), DI
	MOVQ    src+8(FP), SI
	MOVQ    n+16(FP), CX
	MOVBLZX first+24(FP), AX
	SPREAD(X0)
	MOVOU   lastLetter<>(SB), X1
	MOVOU   caseBit<>(SB), X2

step:
	FLIP(0, AX)
	FLIP(16, BX)
	SHLL  $16, BX
	ORL   BX, AX
	CMPQ  CX, $32
	JLE   last
	TESTL AX, AX
	JNZ   done
	ADDQ  $32, SI
	ADDQ  $32, DI
	SUBQ  $32, CX
	JMP   step

last:
	// Shift out the bits beyond n.
	NEGQ  CX
	SHLQ  CX, AX
	TESTQ AX, AX

done:
	SETEQ ret+32(FP)
	RET
