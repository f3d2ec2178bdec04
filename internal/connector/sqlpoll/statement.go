package sqlpoll

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/format/schema"
)

// LastValue is the name of the parameter that says where the last poll ended.
const LastValue = "sql_last_value"

// Statement is SQL with named parameters. It is cut into tokens, not parsed.
type Statement struct {
	dialect schema.Dialect
	tokens  []token
	// comparisons are the offsets of each > or < that keeps out rows at the last
	// value. There are none if letting those rows in could change the others.
	comparisons []int
	// limit is the offset of the number in a closing LIMIT, or 0.
	limit int
}

type token struct {
	// space is the white space and comments before text.
	space, text string
	// name is that of a parameter.
	name string
	// depth counts the open parentheses.
	depth int
}

// ParseStatement finds the parameters, each of which must be in known. If
// positional is not nil, it names the parameter of each question mark.
func ParseStatement(dialect schema.Dialect, text string, known map[string]event.Value, positional []string) (*Statement, error) {
	s := &Statement{dialect: dialect, tokens: cutTokens(dialect, text)}
	for len(s.tokens) > 0 && s.word(len(s.tokens)-1) == ";" {
		s.tokens = s.tokens[:len(s.tokens)-1]
	}
	if len(s.tokens) == 0 {
		return nil, errors.New("the statement is empty")
	}
	marks := 0
	for i := range s.tokens {
		t := &s.tokens[i]
		if t.text == "?" && positional != nil {
			if marks++; marks <= len(positional) {
				t.name = positional[marks-1]
			}
		} else if err := t.findName(known); err != nil {
			return nil, err
		}
	}
	if marks != len(positional) {
		return nil, fmt.Errorf("the statement has %d question marks, but there are %d bind values", marks, len(positional))
	}
	s.findComparisons()
	return s, nil
}

func (t *token) findName(known map[string]event.Value) error {
	switch name := strings.TrimLeft(t.text, ":"); {
	case t.text == ";":
		return errors.New("there is more than one statement; give each a jdbc input or filter of its own")
	case len(name) == len(t.text)-1 && name != "" && isWord(name[0]):
		t.name = name
		if _, ok := known[name]; !ok {
			if near, ok := diag.Closest(name, slices.Sorted(maps.Keys(known))); ok {
				return fmt.Errorf("%s has no value; did you mean :%s?", t.text, near)
			}
			return fmt.Errorf("%s has no value; give it one in parameters", t.text)
		}
	case t.text[0] == '\'':
		for name := range known {
			_, after, inside := strings.Cut(t.text, ":"+name)
			if t.text == "':"+name+"'" {
				t.name = name
			} else if inside && after != "" && !isWord(after[0]) {
				return fmt.Errorf(":%s is inside the text %s; put it outside the quotes, and join the parts with CONCAT", name, t.text)
			}
		}
	}
	return nil
}

// word returns a token in lower case, or nothing if there is none at i.
func (s *Statement) word(i int) string {
	if i < 0 || i >= len(s.tokens) {
		return ""
	}
	return strings.ToLower(s.tokens[i].text)
}

func (s *Statement) has(words ...string) bool {
	return slices.ContainsFunc(s.tokens, func(t token) bool { return slices.Contains(words, strings.ToLower(t.text)) })
}

func (s *Statement) uses(name string) bool {
	return slices.ContainsFunc(s.tokens, func(t token) bool { return t.name == name })
}

// onlyReads reports whether the statement can be run again to no effect.
func (s *Statement) onlyReads() bool {
	return slices.Contains([]string{"select", "with", "("}, s.word(0)) && !s.has("insert", "update", "delete")
}

func (s *Statement) findComparisons() {
	for i, t := range s.tokens {
		sums := slices.Contains([]string{"count", "sum", "avg", "over"}, s.word(i)) && s.word(i+1) == "("
		if sums || !s.onlyReads() {
			s.comparisons = nil
			return
		}
		if t.name == LastValue || t.name == ImportLastValue && !s.uses(LastValue) {
			before := i - 1
			for s.word(before) == "(" { // as in > FROM_UNIXTIME(:sql_last_value)
				if before--; before >= 0 && isWord(s.tokens[before].text[0]) {
					before--
				}
			}
			if s.word(before) == ">" {
				s.comparisons = append(s.comparisons, before)
			} else if s.word(i+1) == "<" {
				s.comparisons = append(s.comparisons, i+1)
			}
		}
	}
	last := len(s.tokens) - 1
	if _, err := strconv.Atoi(s.word(last)); err == nil && s.word(last-1) == "limit" {
		s.limit = last
	}
}

// revisits reports whether render can ask for the rows at the last value too.
func (s *Statement) revisits() bool { return len(s.comparisons) > 0 }

// sortsBy reports whether the rows seem to come in rising order of a column.
func (s *Statement) sortsBy(column string) bool {
	for i, t := range s.tokens {
		if t.depth == 0 && s.word(i) == "order" && s.word(i+1) == "by" {
			for i += 2; s.word(i+1) == "."; {
				i += 2
			}
			return strings.EqualFold(strings.Trim(s.word(i), "\"`"), column) && slices.Contains([]string{"", ",", "asc", "limit"}, s.word(i+1))
		}
	}
	return false
}

// render returns the SQL with the database's own placeholders, and their values.
// With revisit, rows at the last value are asked for too, and a closing LIMIT
// grows by the seen rows that are expected among them.
func (s *Statement) render(values map[string]event.Value, revisit bool, seen int) (string, []event.Value) {
	var sql strings.Builder
	var args []event.Value
	bind := func(v event.Value) {
		if args = append(args, v); s.dialect == schema.Postgres {
			sql.WriteString("$" + strconv.Itoa(len(args)))
		} else {
			sql.WriteByte('?')
		}
	}
	for i, t := range s.tokens {
		sql.WriteString(t.space)
		switch v := values[t.name]; {
		case t.name != "" && v.Kind() == event.KindArray:
			bare := s.word(i-1) != "(" || s.word(i+1) != ")"
			if bare {
				sql.WriteByte('(')
			}
			for n, item := range v.Array() {
				if n > 0 {
					sql.WriteString(", ")
				}
				bind(item)
			}
			if len(v.Array()) == 0 {
				sql.WriteString("NULL")
			}
			if bare {
				sql.WriteByte(')')
			}
		case t.name != "":
			bind(v)
		case revisit && slices.Contains(s.comparisons, i):
			sql.WriteString(t.text + "=")
		case revisit && i > 0 && i == s.limit:
			n, _ := strconv.Atoi(t.text) // findComparisons has tried it
			sql.WriteString(strconv.Itoa(max(n, n+seen)))
		default:
			sql.WriteString(t.text)
		}
	}
	return sql.String(), args
}
