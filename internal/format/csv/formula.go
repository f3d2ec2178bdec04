package csv

import "strings"

// UnwrapFormula returns the text of a formula that is one string literal, such as ="0123".
func UnwrapFormula(cell string) (text string, ok bool) {
	text, hasPrefix := strings.CutPrefix(cell, `="`)
	text, hasSuffix := strings.CutSuffix(text, `"`)
	if !hasPrefix || !hasSuffix || strings.Contains(text, `"`) {
		return cell, false
	}
	return text, true
}

// startsWithFormula reports whether the first cell of text is a formula for UnwrapFormula.
func (d *Dialect) startsWithFormula(text string) bool {
	literal, hasPrefix := strings.CutPrefix(text, `="`)
	if !hasPrefix {
		return false
	}
	_, rest, isClosed := strings.Cut(literal, `"`)
	return isClosed && (rest == "" || rest == "\r" || strings.HasPrefix(rest, d.Separator))
}
