//go:build !purego

#include "textflag.h"

// Both functions take 64 bytes at a step, and work on masks with a bit for each.
// SI is the text, of which R8 bytes are done and R9 are left. Marks go to DI,
// which may not pass R10.

// START takes the quote in Y0 and the separator in Y1.
#define START(quote, separator) \
	VPBROADCASTB quote, Y0; \
	VPBROADCASTB separator, Y1; \
	VPCMPEQB X7, X7, X7; \
	LEAQ -(72*4)(DI)(R10*4), R10; \
	XORL R8, R8; \
	XORL R11, R11; \
	MOVL $1, R12

#define LOAD \
	VMOVDQU (SI)(R8*1), Y3; \
	VMOVDQU 32(SI)(R8*1), Y4

// MATCH leaves in R a bit for each loaded byte that equals those of Y.
#define MATCH(Y, R) \
	VPCMPEQB Y, Y3, Y5; \
	VPCMPEQB Y, Y4, Y6; \
	VPMOVMSKB Y5, R; \
	VPMOVMSKB Y6, CX; \
	SHLQ $32, CX; \
	ORQ CX, R

// INSIDE turns the quotes in AX into the bytes within them in DX. R11 is all
// ones while a quote is open.
#define INSIDE \
	VMOVQ AX, X5; \
	VPCLMULQDQ $0, X7, X5, X5; \
	VMOVQ X5, DX; \
	XORQ R11, DX; \
	MOVQ DX, R11; \
	SARQ $63, R11

// FOLLOW moves the bits of R on by one, by way of carry from step to step.
#define FOLLOW(R, carry) \
	LEAQ (carry)(R*2), CX; \
	SHRQ $63, R; \
	MOVQ R, carry; \
	MOVQ CX, R

#define CELL(at) \
	TZCNTQ BX, CX; \
	BTQ CX, R14; \
	ADCL CX, CX; \
	LEAL (CX)(R8*2), CX; \
	MOVL CX, at(DX); \
	BLSRQ BX, BX

// func markCells(marks []int32, record string, separator, quote byte) (n int, doubled bool)
TEXT ·markCells(SB), NOSPLIT, $0-57
	MOVQ marks_base+0(FP), DI
	MOVQ marks_len+8(FP), R10
	MOVQ record_base+24(FP), SI
	MOVQ record_len+32(FP), R9
	START(quote+41(FP), separator+40(FP))
	XORL R13, R13
	MOVB $0, doubled+56(FP)

step:
	CMPQ DI, R10
	JHI  untidy
	LOAD
	MATCH(Y0, AX)
	MATCH(Y1, BX)

	// In the last step, the record's end counts as a separator.
	MOVL    $64, CX
	CMPQ    R9, CX
	CMOVQLT R9, CX
	SETLT   DX
	MOVBLZX DX, DX
	BZHIQ   CX, AX, AX
	BZHIQ   CX, BX, BX
	SHLXQ   CX, DX, DX
	ORQ     DX, BX

	INSIDE
	ANDNQ BX, DX, BX  // the separators that end a cell
	ANDNQ AX, DX, R14 // closing quotes
	ANDQ  DX, AX      // opening quotes, which must follow one of those two
	MOVQ  BX, DX
	ORQ   R14, DX
	FOLLOW(DX, R12)
	ANDNQ AX, DX, DX
	JNZ   untidy
	FOLLOW(R14, R13)
	ANDNQ R14, BX, DX // what else follows a closing quote must be a quote
	JNZ   twice

cells:
	MOVQ    DI, DX
	POPCNTQ BX, CX
	JZ      next
	LEAQ    (DI)(CX*4), DI

	// Marks are written in sixes, since their number is hard to predict.
more:
	CELL(0)
	CELL(4)
	CELL(8)
	CELL(12)
	CELL(16)
	CELL(20)
	LEAQ 24(DX), DX
	JNZ  more

next:
	ADDQ  $64, R8
	SUBQ  $64, R9
	JGE   step
	TESTQ R11, R11
	JNZ   untidy
	SUBQ  marks_base+0(FP), DI
	SHRQ  $2, DI
	MOVQ  DI, n+48(FP)
	VZEROUPPER
	RET

twice:
	MOVB  $1, doubled+56(FP)
	ANDNQ DX, AX, DX
	JZ    cells

untidy:
	MOVQ $0, n+48(FP)
	VZEROUPPER
	RET

#define LINE(at) \
	TZCNTQ BX, CX; \
	ADDL R13, CX; \
	MOVL CX, at(DX); \
	BLSRQ BX, BX

// func markLines(marks []int32, text string, base int, separator, quote, lineEnd byte) (n int)
TEXT ·markLines(SB), NOSPLIT, $0-64
	MOVQ         marks_base+0(FP), DI
	MOVQ         marks_len+8(FP), R10
	MOVQ         text_base+24(FP), SI
	MOVQ         text_len+32(FP), R9
	START(quote+49(FP), separator+48(FP))
	VPBROADCASTB lineEnd+50(FP), Y2
	MOVQ         base+40(FP), R13
	INCQ         R13

step:
	CMPQ DI, R10
	JHI  done
	SUBQ $64, R9
	JLT  done
	LOAD
	MATCH(Y0, AX)
	MATCH(Y1, R14)
	MATCH(Y2, BX)
	INSIDE
	ORQ   BX, R14
	ORQ   AX, R14 // all that an opening quote may follow
	FOLLOW(R14, R12)
	ANDNQ AX, R14, AX
	ORQ   BX, AX
	ANDQ  DX, AX

	// AX now has the faults. Only the line ends before the first count.
	LEAQ    -1(AX), CX
	ANDNQ   CX, AX, CX
	ANDQ    CX, BX
	MOVQ    DI, DX
	POPCNTQ BX, CX
	LEAQ    (DI)(CX*4), DI

more:
	LINE(0)
	LINE(4)
	LINE(8)
	LEAQ  12(DX), DX
	JNZ   more
	ADDQ  $64, R8
	ADDQ  $64, R13
	TESTQ AX, AX
	JZ    step

done:
	SUBQ  marks_base+0(FP), DI
	SHRQ  $2, DI
	MOVQ  DI, n+56(FP)
	VZEROUPPER
	RET
