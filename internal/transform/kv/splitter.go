package kv

import (
	"unicode/utf8"

	"datastash/internal/base/regex"
)

// Class is a set of characters.
type Class struct {
	ascii [utf8.RuneSelf]bool
	re    *regex.Regexp // for all others
}

// NewClass takes what stands between the brackets of a regular expression's class.
func NewClass(contents string) (*Class, error) {
	re, err := regex.Compile("[" + contents + "]")
	if err != nil {
		return nil, err
	}
	c := &Class{re: re}
	for r := range rune(utf8.RuneSelf) {
		c.ascii[r] = c.matches(string(r))
	}
	return c, nil
}

func (c *Class) matches(character string) bool {
	ok, _ := c.re.Match(character) // one character cannot time out
	return ok
}

// leading returns the size of the first character of s if it is a member, and
// otherwise 0.
func (c *Class) leading(s string) int {
	if s[0] < utf8.RuneSelf {
		if c.ascii[s[0]] {
			return 1
		}
		return 0
	}
	if _, size := utf8.DecodeRuneInString(s); c.matches(s[:size]) {
		return size
	}
	return 0
}

// Trim removes members from both ends of s.
func (c *Class) Trim(s string) string {
	for s != "" {
		size := c.leading(s)
		if size == 0 {
			break
		}
		s = s[size:]
	}
	for s != "" {
		_, size := utf8.DecodeLastRuneInString(s)
		if c.leading(s[len(s)-size:]) == 0 {
			break
		}
		s = s[:len(s)-size]
	}
	return s
}

// Remover returns a Replacer that deletes all members.
func (c *Class) Remover() *regex.Replacer { return c.re.Replacer("") }

// Splitter is what stands between two pairs, or between a key and its value:
// a match of Pattern or, if that is nil, one member of Class.
type Splitter struct {
	Class   *Class
	Pattern *regex.Regexp
}

// mayStart reports whether a member of the class can begin with the byte.
func (p Splitter) mayStart(c byte) bool {
	if p.Pattern != nil {
		return false
	}
	if c >= utf8.RuneSelf {
		return utf8.RuneStart(c)
	}
	return p.Class.ascii[c]
}

// cursor looks for one Splitter in one text.
type cursor struct {
	Splitter
	// A search from the offset from found match, which is empty if there was none.
	from  int
	match []int
	err   error
}

func (c *cursor) reset(text string) { c.from, c.err = len(text)+1, nil }

// nextMatch returns where the pattern next matches from offset i on. If it does
// not, or the splitter is a class, that is the end of the text.
func (c *cursor) nextMatch(text string, i int) int {
	if c.Pattern == nil {
		return len(text)
	}
	return c.search(text, i)
}

func (c *cursor) search(text string, i int) int {
	if c.err == nil && (i < c.from || len(c.match) > 0 && i > c.match[0]) {
		for i < len(text) && !utf8.RuneStart(text[i]) {
			i++
		}
		c.from = i
		c.match, c.err = c.Pattern.Find(c.match, text, i)
	}
	if c.err != nil || len(c.match) == 0 {
		return len(text)
	}
	return c.match[0]
}

// end returns where the splitter that starts at offset i ends, or -1 if none does.
func (c *cursor) end(text string, i int) int {
	if i == len(text) {
		return -1
	}
	if c.Pattern != nil {
		if c.search(text, i) == i {
			return c.match[1]
		}
	} else if size := c.Class.leading(text[i:]); size > 0 {
		return i + size
	}
	return -1
}
