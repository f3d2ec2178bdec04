package sniff

import "regexp"

var spaceGroupedNumber = regexp.MustCompile(`^[-−(]?[1-9]\d{0,2}(?:[ \x{a0}\x{202f}]\d{3})+([.,])\d+[-+)]?(?:[ \x{a0}]?\p{Sc})?$`)

// findMarkAfterGroups returns the decimal mark of a number such as 1 250,50, or "" for any other cell.
func findMarkAfterGroups(cell string) string {
	if len(cell) < len("1 000,0") || isLetter(cell[0]) || !isDigit(cell[0]) && !isDigit(cell[1]) && !isDigit(cell[len("−")]) {
		return ""
	}
	if match := spaceGroupedNumber.FindStringSubmatch(cell); match != nil {
		return match[1]
	}
	return ""
}
