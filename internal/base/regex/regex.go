// Package regex compiles and matches regular expressions in Ruby's syntax.
//
// A Regexp is safe for concurrent use, keeps no reference to a subject and, once
// warm, does not allocate. Every search ends: one that outlasts its time limit
// fails with ErrTimeout. Subjects are UTF-8; a byte that is not counts as one
// character, U+FFFD.
//
// A pattern is parsed to a tree, from which come a prefilter of required texts
// and a program for a backtracking machine that works on bytes. A search that
// exceeds its step allowance is pruned by a reverse DFA, so that time is nearly
// always linear. Patterns with backreferences or conditions are printed for
// regexp2 instead, which is also what the tests check the machine against.
//
// The standard regexp lacks the lookaround and atomic groups of grok's patterns.
// regexp2 has them, but reads Ruby's syntax differently and is slow on lines that
// almost match. BenchmarkRegex in bench/libraries compares it with this engine.
package regex

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/dlclark/regexp2/v2"
)

const (
	// DefaultTimeout is how long a search may take unless Options say otherwise.
	DefaultTimeout = time.Second
	// NoTimeout lets a search take any time.
	NoTimeout time.Duration = -1
)

// ErrTimeout reports that a search was given up. Test for it with errors.Is.
var ErrTimeout = errors.New("the regular expression took too long to match")

var errMemory = fmt.Errorf("%w: it had too many ways left to try", ErrTimeout)

// Options change how a pattern is compiled.
type Options struct {
	DotAll  bool          // a dot matches a newline too, as after (?m)
	Timeout time.Duration // zero means DefaultTimeout
}

// Regexp is a compiled pattern.
type Regexp struct {
	source   string
	names    []string
	limit    time.Duration
	filter   prefilter
	plain    *plainReplacer  // if the pattern is simple enough
	program  func() *program // made when a subject first passes the filter
	general  *regexp2.Regexp // in place of program
	matchers *sync.Pool
}

// Compile reads a pattern. A fault in it is reported as a *SyntaxError.
func Compile(pattern string) (*Regexp, error) { return CompileWith(pattern, Options{}) }

// CompileWith is Compile with options.
func CompileWith(pattern string, o Options) (*Regexp, error) {
	pattern = strings.Clone(pattern) // it may come from a row, whose buffer is reused
	t, err := parse(pattern, o.DotAll)
	if err != nil {
		return nil, err
	}
	r := &Regexp{source: pattern, names: t.names, limit: cmp.Or(o.Timeout, DefaultTimeout), matchers: new(sync.Pool)}
	r.filter, r.plain = newPrefilter(t.root), newPlainReplacer(t.root)
	if !t.root.contains(kindBackref, kindCondition) {
		r.program = sync.OnceValue(func() *program { return newProgram(t) })
	} else if r.general, err = compileGeneral(t, r.limit); err != nil {
		return nil, err
	}
	return r, nil
}

// UnmarshalText compiles text into r.
func (r *Regexp) UnmarshalText(text []byte) error {
	compiled, err := Compile(string(text))
	if err == nil {
		*r = *compiled
	}
	return err
}

// String returns the pattern as it was written.
func (r *Regexp) String() string { return r.source }

// Names returns the name of each group by number: "" for 0, the whole match,
// and for a plain group. A name may occur more than once. Do not change the result.
func (r *Regexp) Names() []string { return r.names }

// Match reports whether the pattern matches anywhere in s.
func (r *Regexp) Match(s string) (bool, error) {
	if passes := r.filter.passes(s, 0); !passes || r.filter.exact {
		return passes, nil
	}
	m := r.acquire(s)
	found := m.search(s, 0)
	return found, m.release()
}

// Find returns the first match that starts at byte from or later. Elements 2n
// and 2n+1 are the offsets in s of group n, or -1 if it took no part. The result
// overwrites dst, and is empty if nothing matches. Anchors and lookbehind see
// the text before from.
func (r *Regexp) Find(dst []int, s string, from int) ([]int, error) {
	dst = dst[:0]
	if from > len(s) || !r.filter.passes(s, from) {
		return dst, nil
	}
	m := r.acquire(s)
	if m.search(s, from) {
		dst = append(dst, m.slots[:2*len(r.names)]...)
	}
	return dst, m.release()
}

// Quote returns a pattern that matches exactly s, also within a class or under (?x).
func Quote(s string) string {
	var b strings.Builder
	for _, c := range []byte(s) {
		if i := strings.IndexByte("\t\n\r\f\v", c); i >= 0 {
			b.WriteByte('\\')
			c = "tnrfv"[i]
		} else if strings.IndexByte(`\.+*?()|[]{}^$#-& `, c) >= 0 {
			b.WriteByte('\\')
		}
		b.WriteByte(c)
	}
	return b.String()
}
