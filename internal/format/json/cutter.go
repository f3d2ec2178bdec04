package json

// valueCutter cuts the elements of a JSON array, or values that follow one
// another. A record takes with it the comma or bracket after its value.
type valueCutter struct{}

func (valueCutter) Cut(ends []int32, text string, final bool) []int32 {
	depth, start, done := 0, 0, false
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case c <= ' ':
			continue
		case depth == 0 && (c == ',' || c == ']'):
			done = true
			continue
		case done:
			ends, start, done = append(ends, int32(i)), i, false
		}
		switch c {
		case '"':
			// A string cannot span lines, so a lost quote harms only its own.
			for i++; i < len(text) && text[i] != '"' && text[i] != '\n'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			depth++
		case '}', ']':
			depth = max(depth-1, 0)
			done = depth == 0
		}
	}
	if final && start < len(text) {
		ends = append(ends, int32(len(text)))
	}
	return ends
}
