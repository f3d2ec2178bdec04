package sqlpoll

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/big"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"datastash/event"
	"datastash/internal/base/datetime"
	"datastash/internal/format/schema"
	"datastash/internal/storage/atomicfile"
	"datastash/internal/storage/state"
)

const positionKey, positionVersion = "jdbc", 1

// maxSeen is how many rows at the last value are remembered.
const maxSeen = 100_000

// position is where the next poll starts.
type position struct {
	Version int `json:"version"`
	// Last is the value as the database writes it, so that it is bound unchanged.
	// It is empty before the first row.
	Last string `json:"last"`
	// Time says that it is a time, and not a number.
	Time bool `json:"time,omitempty"`
	// Revisit says that Seen, 8 bytes for each, has all rows at Last that were
	// delivered. Any other row there has come since.
	Revisit bool   `json:"revisit,omitempty"`
	Seen    []byte `json:"seen,omitempty"`
	// File is the text that the last-run file had when it was last looked at.
	File string `json:"file,omitempty"`
}

func (p position) encode() []byte {
	p.Version = positionVersion
	data, _ := json.Marshal(p) // It has nothing that could fail.
	return data
}

// mark is a value of the tracking column, ready to compare.
type mark struct {
	whole int64
	nanos int
	// exact is set for a number that is no int64.
	exact *big.Rat
}

func parseMark(text string, isTime bool) (m mark, ok bool) {
	if isTime {
		t, ok := Zone{}.parse(text) // as UTC, which compares as the database does
		return mark{whole: t.Unix(), nanos: t.Nanosecond()}, ok
	}
	if v, ok := event.ParseInt(text); ok && v.Kind() == event.KindInt {
		return mark{whole: v.Int()}, true
	}
	if _, ok = event.ParseFloat(text); ok {
		m.exact, ok = new(big.Rat).SetString(text)
	}
	return m, ok
}

func (m mark) compare(other mark) int {
	if m.exact == nil && other.exact == nil {
		return cmp.Or(cmp.Compare(m.whole, other.whole), cmp.Compare(m.nanos, other.nanos))
	}
	return cmp.Or(m.exact, big.NewRat(m.whole, 1)).Cmp(cmp.Or(other.exact, big.NewRat(other.whole, 1)))
}

// value is what is bound to :sql_last_value.
func (in *Input) value(p position) event.Value {
	if p.Last == "" && (in.ByTime || in.Column == "") {
		return event.String(in.formatInstant(time.Unix(0, 0)))
	}
	return p.getValue()
}

func (p position) getValue() event.Value {
	if p.Time {
		return event.String(p.Last)
	}
	if v, ok := event.ParseInt(cmp.Or(p.Last, "0")); ok {
		return v
	}
	return event.Number(p.Last)
}

// formatInstant writes an instant as the database takes it. Postgres ignores the offset
// where it compares with a column that has none.
func (in *Input) formatInstant(t time.Time) string {
	layout := "2006-01-02 15:04:05.999999"
	if in.Dialect == schema.Postgres {
		layout += "-07:00"
	}
	return t.In(in.Zone.Location).Format(layout)
}

// load finds the position. The last-run file has the say if someone has edited
// or deleted it, as one does to read rows again.
func (in *Input) load() (p position, err error) {
	if saved := in.store.All()[positionKey]; saved != nil && !in.Clean {
		if err := json.Unmarshal(saved, &p); err != nil || p.Version != positionVersion {
			return p, errors.New("the saved position is damaged, or needs a newer datastash; set clean_run to start again")
		}
	}
	if in.File == "" {
		return p, nil
	}
	data, err := os.ReadFile(in.File)
	switch text := string(data); {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return p, err
	case in.Clean || text == p.File || text == in.yaml(p):
		p.File = text
		return p, nil
	default:
		return in.adopt(text)
	}
}

// adopt reads the YAML scalar that Logstash saves.
func (in *Input) adopt(text string) (position, error) {
	p := position{File: text}
	scalar := regexp.MustCompile(`(?s)^\x{FEFF}?\s*(?:---)?\s*(?:!\S*\s+)?['"]?(.*?)['"]?\s*(?:\.\.\.)?\s*$`).FindStringSubmatch(text)[1]
	scalar = regexp.MustCompile(`^\d+:(0\.\d+[eE])`).ReplaceAllString(scalar, "$1") // a BigDecimal's precision
	t, isTime := Zone{}.parse(regexp.MustCompile(` (Z|[+-][\d:]+)$`).ReplaceAllString(scalar, "$1"))
	switch m, isNumber := parseMark(scalar, false); {
	case scalar == "" || scalar == "0":
	case isTime:
		p.Last, p.Time = in.formatInstant(t), true
	case isNumber && in.Column != "":
		if p.Last = scalar; m.exact != nil {
			decimals, _ := m.exact.FloatPrec()
			p.Last = m.exact.FloatString(decimals)
		}
	default:
		return p, fmt.Errorf("%s holds %s, which is neither a time nor the value of a tracking column; mend or delete the file",
			in.File, schema.Excerpt(scalar))
	}
	return p, nil
}

// yaml is the position as Logstash would save it.
func (in *Input) yaml(p position) string {
	text := p.Last
	if text == "" {
		return ""
	}
	if p.Time {
		t, ok := in.Zone.parse(text)
		if !ok { // a time that the clocks skipped
			t, _ = datetime.ParseISO(text, nil)
			_, offset := t.In(in.Zone.Location).Zone()
			t = t.Add(-time.Duration(offset) * time.Second)
		}
		text = t.Format("2006-01-02 15:04:05.000000000 Z")
	}
	return "--- " + text + "\n"
}

// save keeps a position whose rows are all delivered.
func (in *Input) save(p position) error {
	if saved := p.encode(); !slices.Equal(saved, in.store.All()[positionKey]) {
		if err := in.store.Put(positionKey, saved); err != nil {
			return err
		}
	}
	in.position = p
	text := in.yaml(p)
	if in.File == "" || text == "" || text == p.File {
		return nil
	}
	if err := atomicfile.Replace(in.File, []byte(text)); err != nil {
		return err
	}
	in.position.File = text
	return in.store.Put(positionKey, in.position.encode())
}

// key names the position. Without a file, it changes with all that picks the rows.
func (in *Input) key() string {
	if in.File != "" {
		return in.File
	}
	sql, args := in.Statement.render(in.Parameters, false, 0)
	return state.Name("jdbc", in.Address.String(), strings.Join(strings.Fields(sql), " "), event.Array(args).String(), in.Column)
}
