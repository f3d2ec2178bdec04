package sqlpoll

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding"

	"datastash/event"
	"datastash/internal/base/datetime"
	"datastash/internal/base/mem"
	"datastash/internal/connector/sqldb"
	"datastash/plugin"
)

// A row travels as a line of JSON, which is also what a rejects file shows.

// Zone is how times without an offset are read.
type Zone struct {
	*time.Location
	// Later picks the second of two instants that a clock shows alike.
	Later bool
}

func looksLikeDate(text string) bool {
	return len(text) >= len(time.DateOnly) && text[4] == '-' && text[7] == '-'
}

func (z Zone) parse(text string) (time.Time, bool) {
	if !looksLikeDate(text) {
		return time.Time{}, false
	}
	t, ok := datetime.ParseISO(text, z.Location)
	if ok && z.Later {
		_, end := t.In(z.Location).ZoneBounds()
		_, before := t.In(z.Location).Zone()
		_, after := end.Zone()
		repeat := t.Add(time.Duration(before-after) * time.Second)
		if hasOffset := strings.ContainsAny(text[len(time.DateOnly):], "Z+-"); !hasOffset && !end.IsZero() && after < before && !repeat.Before(end) {
			return repeat, true
		}
	}
	return t, ok
}

type column struct {
	name string
	// label is the JSON before the value.
	label   []byte
	charset encoding.Encoding
}

// newColumn describes the column at index in a result.
func newColumn(index int, name string, charset encoding.Encoding) column {
	label := event.AppendJSONString([]byte{"{,"[min(index, 1)]}, name)
	return column{name, append(label, ':'), charset}
}

func (c *Config) appendRecord(dst []byte, columns []column, row []sqldb.Datum) []byte {
	for i, d := range row {
		dst = append(dst, columns[i].label...)
		switch text := mem.String(d.Text); d.ValueType {
		case sqldb.TypeTime:
			dst = c.appendTime(dst, text)
		case sqldb.TypeText, sqldb.TypeBytes:
			dst = columns[i].appendText(dst, d)
		default:
			dst = d.AppendJSON(dst)
		}
	}
	return append(dst, "}\n"...)
}

func (c *Config) appendTime(dst []byte, text string) []byte {
	if t, ok := c.Zone.parse(text); ok {
		return append(datetime.AppendISO(append(dst, '"'), t), '"')
	} else if c.ZeroIsNull && strings.HasPrefix(text, "0000-00-00") {
		return append(dst, "null"...)
	}
	return event.AppendJSONString(dst, text)
}

// appendText writes bytes that are no text in hexadecimal, as Postgres does.
func (c *column) appendText(dst []byte, d sqldb.Datum) []byte {
	if d.ValueType == sqldb.TypeText && c.charset == nil {
		return event.AppendJSONString(dst, mem.String(d.Text))
	}
	valid := utf8.Valid(d.Text)
	if c.charset != nil && c.charset != encoding.Nop && (d.ValueType == sqldb.TypeBytes || !valid) {
		if text, err := c.charset.NewDecoder().Bytes(d.Text); err == nil {
			return event.AppendJSONString(dst, mem.String(text))
		}
	}
	if d.ValueType == sqldb.TypeBytes && (!valid || bytes.IndexByte(d.Text, 0) >= 0) {
		return append(hex.AppendEncode(append(dst, `"\\x`...), d.Text), '"')
	}
	return event.AppendJSONString(dst, mem.String(d.Text))
}

// restoreTime makes a timestamp of the text that appendTime wrote for one.
func restoreTime(v *event.Value) {
	if text, _ := v.Str(); strings.HasSuffix(text, "Z") {
		if t, ok := datetime.ParseISO(text, nil); ok {
			*v = event.Time(t)
		}
	}
}

// newCodec reads records, and makes timestamps again of the fields in times.
func (in *Input) newCodec(times []event.Key) *plugin.Codec {
	config := "json"
	if in.Target != nil {
		quoted, _ := json.Marshal(in.Target.String()) // text always encodes
		config += " { target => " + string(quoted) + " }"
	}
	return &plugin.Codec{Name: "json", Config: config, Decode: func(b *event.Batch, record string) {
		row, err := b.ParseJSON(record)
		e := b.NewEvent()
		if err != nil {
			e.Reject("_jdbcparsefailure", err)
			return
		}
		for _, key := range times {
			restoreTime(row.Object().Lookup(key))
		}
		if in.Target == nil {
			e.Absorb(row.Object())
		} else if err := e.Set(in.Target, row); err != nil {
			e.Reject("_jdbcparsefailure", err)
		}
	}}
}
