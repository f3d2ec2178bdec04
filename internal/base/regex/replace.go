package regex

import (
	"slices"
	"strings"
	"time"
)

// Replacer replaces every match of a pattern, as Ruby's gsub does.
type Replacer struct {
	re     *Regexp
	pieces []piece
	plain  *plainReplacer // a faster way, if there is one
}

// piece is fixed text, followed by a part of the subject.
type piece struct {
	text          string
	groups        []int // the first of these that took part
	before, after bool  // the text on that side of the match
}

// Replacer compiles a replacement. In it \1 to \9 and \k<name> are groups (empty
// if there is no such group, or it took no part), \0 and \& the match, \` and \'
// the text before and after it, and \\ a backslash. All else is itself.
func (r *Regexp) Replacer(replacement string) *Replacer {
	p := &Replacer{re: r}
	var text []byte
	for rest := replacement; rest != ""; {
		if next, size := r.reference(rest); size > 0 {
			next.text, text = string(text), text[:0]
			p.pieces = append(p.pieces, next)
			rest = rest[size:]
			continue
		}
		if strings.HasPrefix(rest, `\\`) {
			rest = rest[1:]
		}
		text, rest = append(text, rest[0]), rest[1:]
	}
	if r.plain != nil && len(p.pieces) == 0 {
		plain := *r.plain
		plain.with = string(text)
		p.plain = &plain
	}
	if len(text) > 0 {
		p.pieces = append(p.pieces, piece{text: string(text)})
	}
	return p
}

// reference reads the reference that s starts with. If there is none, size is 0.
func (r *Regexp) reference(s string) (ref piece, size int) {
	if len(s) < 2 || s[0] != '\\' {
		return ref, 0
	}
	switch c := s[1]; {
	case c == '&':
		ref.groups = []int{0}
	case c == '`':
		ref.before = true
	case c == '\'':
		ref.after = true
	case c >= '0' && c <= '9':
		if number := int(c - '0'); number < len(r.names) {
			ref.groups = []int{number}
		}
	case strings.HasPrefix(s, `\k<`) && strings.Contains(s, ">"):
		name, _, _ := strings.Cut(s[len(`\k<`):], ">")
		for number, known := range slices.Backward(r.names) {
			if known == name && name != "" {
				ref.groups = append(ref.groups, number)
			}
		}
		return ref, len(`\k<>`) + len(name)
	default:
		return ref, 0
	}
	return ref, 2
}

// bytesPerLimit is how much of a subject earns Append the time limit once more.
const bytesPerLimit = 4 << 20

// Append appends s to dst with every match replaced. If nothing matches, or on
// an error, it returns dst as it was and false. All the matches in s share one
// time limit, which is longer for a subject of many megabytes.
func (p *Replacer) Append(dst []byte, s string) (out []byte, changed bool, err error) {
	switch {
	case p.plain != nil && p.plain.bytes:
		out, changed = p.plain.appendBytes(dst, s)
	case p.plain != nil:
		out, changed = p.plain.append(dst, s)
	case p.re.filter.passes(s, 0):
		return p.appendMatches(dst, s)
	default:
		out = dst
	}
	return out, changed, nil
}

func (p *Replacer) appendMatches(dst []byte, s string) (out []byte, changed bool, err error) {
	m := p.re.acquire(s)
	m.limit *= time.Duration(1 + len(s)/bytesPerLimit)
	out = dst
	copied := 0
	for from := 0; from <= len(s) && m.search(s, from); {
		start, end := max(m.slots[0], copied), m.slots[1]
		size := len(out)
		out = p.expand(append(out, s[copied:start]...), s, m.slots)
		m.steps += stepsPerMatch - (len(out)-size)/bytesPerStep
		copied, from, changed = end, end, true
		if start == end {
			from = stepForward(s, end)
		}
	}
	if err := m.release(); err != nil || !changed {
		return dst, false, err
	}
	return append(out, s[copied:]...), true, nil
}

// expand appends the replacement for one match.
func (p *Replacer) expand(dst []byte, s string, slots []int) []byte {
	for i := range p.pieces {
		piece := &p.pieces[i]
		dst = append(dst, piece.text...)
		if piece.before {
			dst = append(dst, s[:slots[0]]...)
		} else if piece.after {
			dst = append(dst, s[slots[1]:]...)
		}
		for _, g := range piece.groups {
			if slots[2*g] >= 0 {
				dst = append(dst, s[slots[2*g]:slots[2*g+1]]...)
				break
			}
		}
	}
	return dst
}
