package nqm

import (
	"encoding/json"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"datastash/internal/base/diag"
)

// Whatever is JSON means the same as a config, and no config crashes the reader.
func FuzzConfig(f *testing.F) {
	f.Add(`{"schema": {"a": ["Number"], "b": {"type": "\u00e9\n"}}, "primaryKey": [{"asc": "a"}], "endLine": -1e3}`)
	f.Add("'use strict'; module.exports = { /* c */ targetDataset: {scheme: {fields: [{name: `\\x41`},]}}, schemaMapping: [{}, null] // d\n};")
	f.Fuzz(func(t *testing.T, text string) {
		root, err := parseModule(&diag.File{Text: text})
		if err != nil {
			_ = err.Error()
			return
		}
		var want, got map[string]any
		if json.Unmarshal([]byte(text), &want) == nil && !strings.Contains(strings.ToLower(text), `\ud`) {
			if err := json.Unmarshal(root.appendJSON(nil), &got); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("read as %s", root.appendJSON(nil))
			}
		}
		c := &Config{root: root}
		c.readTarget()
		c.readRange()
		c.readRequests()
		_ = c.problems.Error()
	})
}

func TestNumbersKeepTheirValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[+-]?([0-9]{1,5}|[1-9][0-9]{0,2}(,[0-9]{3}){1,3})(\.[0-9]{0,3})?([eE][+-]?[0-9])?`).Draw(t, "text")
		want, _ := strconv.ParseFloat(strings.ReplaceAll(text, ",", ""), 64)
		var got float64
		if number, ok := appendNumber(nil, text); !ok || json.Unmarshal(number, &got) != nil || got != want {
			t.Fatalf("%s became %s", text, number)
		}
	})
	for _, text := range []string{"1,5", "1,2345", "1234,567", ",123", "0,123", "1.234,567", "--1", "1e", "0x10", ".", "1 200"} {
		if number, ok := appendNumber(nil, text); ok {
			t.Errorf("%s became %s", text, number)
		}
	}
}

func TestRecordsDoNotDependOnHowTheTextArrives(t *testing.T) {
	read := func(r io.Reader) (all []string) {
		for records := (&Config{delimiter: ","}).records(r); records.next(); {
			all = append(all, strconv.FormatInt(records.number, 10)+records.text)
		}
		return all
	}
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"a", ",", `"`, " ", "\n", "\r\n"})).Draw(t, "pieces"), "")
		if whole, slow := read(strings.NewReader(text)), read(iotest.OneByteReader(strings.NewReader(text))); !slices.Equal(whole, slow) {
			t.Fatalf("%q and %q", whole, slow)
		}
	})
}
