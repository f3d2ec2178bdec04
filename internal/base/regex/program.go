package regex

// opcode says what an instruction does. Unless it fails or says otherwise, the
// machine goes on to next.
type opcode uint8

const (
	opMatch    opcode = iota // succeed
	opByte                   // take the byte min, which is all of text
	opText                   // take text
	opChar                   // take a member of class
	opChars                  // take a member of each of classes, which are ASCII
	opShortRun               // opRun for an ASCII class
	opRun                    // take min to max members of class; alt, if any, gives them back
	opGiveBack               // resumed: shorten a run to the last place that ways allows
	opLazyRun                // take min members of class, and go to alt
	opTakeMore               // resumed: lengthen a lazy run by one, and go to alt
	opLazyStop               // lengthen a lazy run to the first place that ways allows; resume at alt
	opFork                   // try next, then alt; ways says which can match
	opSwitch                 // go to the one of cases that ways picks: a short cut through the forks at next
	opSkip                   // do nothing
	opSave                   // store the position in slot, until backtracking undoes it
	opAnchor                 // be at anchor
	opBoundary               // have a member of class on just one side, unless negated
	opAhead                  // be before a member of class, unless negated
	opBehind                 // be after a member of class, unless negated
	opBack                   // step back min characters
	opMark                   // store the height of the stack in slot, and the position in slot+1; exit follows lookaround
	opCut                    // drop the choices made since the mark
	opReturn                 // drop them, and return to the marked position
	opReject                 // undo all since the mark, and fail
	opEnter                  // start a counted loop, with its count in slot and its last position in slot+1
	opLoop                   // go to alt if a round is due, to exit if none may follow, else to next
	opRound                  // count a round
)

// inst is an instruction, and through its links the rest of a program.
type inst struct {
	op             opcode
	anchor         anchor
	negated        bool
	node           int32 // index in the approximateNFA, once that is built
	save           int   // counted from spareSlot, the slot that gets the position before the instruction runs
	next, alt      *inst
	class          *class
	ways           *ways
	min, max, slot int
	text           string
	classes        []*class
	cases          []*inst
	until          *class // what a lazy run can pass over without a look at ways
	exit           *inst
}

// spareSlot takes the saves of instructions that have nothing to store. It is the
// end of the whole match, which is not set until the last instruction has run.
const spareSlot = 1

// ways tells by the next byte whether an instruction's links are worth trying.
type ways [endOfText + 1]uint8

const (
	wayNext = 1 << iota
	wayAlt
)
