package regex

import "unicode/utf8"

// measure returns the shortest and the longest end of a run at pos. If the run
// is too short to match, shortest is the greater.
func (in *inst) measure(s string, pos int) (shortest, end int) {
	c := in.class
	if in.max == unbounded && in.min == 0 {
		return pos, c.skip(s, pos)
	}
	if in.max == unbounded && in.min == 1 && peek(s, pos) < utf8.RuneSelf {
		return pos + 1, c.skip(s, pos)
	}
	shortest, count := c.take(s, pos, in.min)
	if count < in.min {
		return shortest + 1, shortest
	}
	if in.max == unbounded {
		return shortest, c.skip(s, shortest)
	}
	end, _ = c.take(s, shortest, in.max-in.min)
	return shortest, end
}

// fits reports whether s starts with a member of each of the classes.
func (in *inst) fits(s string) bool {
	if len(s) < len(in.classes) {
		return false
	}
	all := uint8(1)
	for i, c := range in.classes {
		all &= c.bytes[s[i]]
	}
	return all != 0
}

// shorten returns the last end of a run before pos that is worth trying, or -1.
func (in *inst) shorten(s string, shortest, pos int) int {
	for pos > shortest {
		if pos--; s[pos] >= utf8.RuneSelf {
			_, size := utf8.DecodeLastRuneInString(s[shortest : pos+1])
			pos -= size - 1
		}
		if in.ways[s[pos]] != 0 {
			return pos
		}
	}
	return -1
}

// lengthen returns the first end of a lazy run that is worth trying, or -1, and
// how many more characters the run may take.
func (in *inst) lengthen(s string, pos, limit int) (end, left int) {
	if in.until != nil { // the count is not limited, so it may be in bytes
		if end = in.until.skip(s, pos); in.ways[peek(s, end)] == 0 {
			return -1, limit - (end - pos)
		}
		return end, limit - (end - pos)
	}
	for ; in.ways[peek(s, pos)] == 0; limit-- {
		size := in.class.at(s, pos)
		if size == 0 || limit == 0 {
			return -1, limit
		}
		pos += size
	}
	return pos, limit
}

// stepBack returns the position count characters before pos, or -1.
func stepBack(s string, pos, count int) int {
	for range count {
		if pos == 0 {
			return -1
		}
		_, size := utf8.DecodeLastRuneInString(s[:pos])
		pos -= size
	}
	return pos
}

// stepForward returns the position after the character at pos, or after the end.
func stepForward(s string, pos int) int {
	_, size := utf8.DecodeRuneInString(s[pos:])
	return pos + max(size, 1)
}

func (a anchor) holds(s string, pos, from int) bool {
	switch a {
	case lineStart: // a final newline starts no line
		return pos == 0 || pos < len(s) && s[pos-1] == '\n'
	case lineEnd:
		return pos == len(s) || s[pos] == '\n'
	case textStart:
		return pos == 0
	case textEnd:
		return pos == len(s)
	case lastLineEnd:
		return pos == len(s) || s[pos:] == "\n"
	}
	return pos == from
}
