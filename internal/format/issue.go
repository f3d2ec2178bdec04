package format

import (
	"fmt"

	"datastash/internal/base/mem"
)

// IssueCode says why a record is no ordinary row.
type IssueCode uint8

// The codes.
const (
	BlankRow IssueCode = iota
	RepeatedHeader
	TotalsRow
	FooterRow
	CommentRow
	InvalidText
	// Malformed records cannot be parsed at all.
	Malformed
	// WrongWidth rows have too many or too few fields.
	WrongWidth
	// SplitQuotedField rows have lost the delimiter before a quoted value.
	SplitQuotedField
	// UnmappedHeader rows lie below a header that cannot be mapped to the first.
	UnmappedHeader
	// OtherTable rows belong to a table below the first.
	OtherTable
	// InvalidValue rows have a value that its column does not take.
	InvalidValue
	// DrawnLine records are the rules of a printed table, or the end marker of a dump.
	DrawnLine
	issueCodeCount
)

// Action is what becomes of a record with an issue.
type Action uint8

// The actions.
const (
	Reject Action = iota
	// Drop is for a record that is demonstrably not data.
	Drop
	// Repaired rows are loaded.
	Repaired
)

// RowIssue is what is wrong with a record. Rejects, validation findings and the
// preview share it. It does not point into the record.
type RowIssue struct {
	Code   IssueCode
	Action Action
	// Column names the column of an InvalidValue.
	Column string
	// Cause says what is wrong. It quotes no value, except for an InvalidValue.
	Cause error
	// Repair says what was done to a Repaired row.
	Repair string
}

func (i *RowIssue) Error() string {
	if i.Column != "" {
		return fmt.Sprintf("column %s: %v", i.Column, i.Cause)
	}
	return i.Cause.Error()
}

func (i *RowIssue) Unwrap() error { return i.Cause }

// Blank is the issue of a record without a value.
var Blank = &RowIssue{Code: BlankRow, Action: Drop}

// CheckText returns an issue if record is not valid UTF-8.
func CheckText(record string) *RowIssue {
	if mem.ValidUTF8(record) {
		return nil
	}
	offset := mem.IndexInvalidUTF8(record)
	cause := fmt.Errorf("byte %d (0x%X) is not valid UTF-8; name the encoding, for example --encoding windows-1252", offset+1, record[offset])
	return &RowIssue{Code: InvalidText, Cause: cause}
}

// Diagnosis locates an issue in its record, and gives the fix. It may quote values.
type Diagnosis struct {
	Span
	Message, Hint string
	// FollowingLines is the number of later lines that seem to belong to the same row.
	FollowingLines int64
}

// Span is a range of byte offsets in a record.
type Span struct{ Start, End int }

// WithHint returns d with a formatted hint.
func (d Diagnosis) WithHint(hint string, args ...any) Diagnosis {
	d.Hint = fmt.Sprintf(hint, args...)
	return d
}
