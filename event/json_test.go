package event_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"datastash/event"
)

func parse(t testing.TB, text string) event.Value {
	t.Helper()
	v, err := new(event.Batch).ParseJSON(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return v
}

// newEvent makes an event of a JSON object, in a batch that is ready for a filter.
func newEvent(t testing.TB, text string) *event.Event {
	b := new(event.Batch)
	b.Reset()
	e := b.NewEvent()
	e.Absorb(parse(t, text).Object())
	return e
}

func show(e *event.Event) string { return string(e.AppendJSON(nil)) }

func TestJSONIsWrittenBack(t *testing.T) {
	for text, want := range map[string]string{
		` { "z" : 1, "a" : [ true, null, {} ] } `:                    `{"z":1,"a":[true,null,{}]}`,
		`{"a":1,"b":2,"a":3}`:                                        `{"a":3,"b":2}`,
		`[2.0,2.50,1e2,0.00001]`:                                     `[2.0,2.5,100.0,1.0e-05]`,
		`[12345678901234567890,0.12345678901234567890,1e999,1e-999]`: `[12345678901234567890,0.12345678901234567890,1e999,1e-999]`,
		`"\u00e9\/\ud83d\ude00\ud83d\u0001"`:                         "\"é/😀\uFFFD\\u0001\"",
	} {
		if got := string(parse(t, text).AppendJSON(nil)); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestJSONErrorsGiveThePlace(t *testing.T) {
	for text, want := range map[string]int{
		``: 0, `{"a":1,}`: 7, `[1 2]`: 3, `01`: 1, `1.`: 2, `"a\x"`: 2, "\"a\nb\"": 2, `{} {}`: 3, `nul`: 0,
		strings.Repeat("[", 100_000): event.MaxDepth,
	} {
		_, err := new(event.Batch).ParseJSON(text)
		if fault, ok := errors.AsType[*event.JSONError](err); !ok || fault.Offset != want {
			t.Errorf("%.20s: got %v, want offset %d", text, err, want)
		}
	}
}

// FuzzJSON wants what encoding/json accepts, and the same value written back.
func FuzzJSON(f *testing.F) {
	for _, seed := range []string{`{"a":[1,-0.5,1E+2,null],"a\t":"\ud800\u0041"}`, `9007199254740993.0`, `[1,]`, `{"a":{"b":[0.00001,2.50,"\/"],"c":{}}}`, `{"a":[{"b" 1}]}`, `"` + strings.Repeat("é", 200) + `\n"`} {
		f.Add(seed)
	}
	var b event.Batch
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.Count(text, "[")+strings.Count(text, "{") > event.MaxDepth {
			return
		}
		b.Reset()
		v, err := b.ParseJSON(text)
		if valid := json.Valid([]byte(text)); valid != (err == nil) {
			t.Fatalf("valid is %v, but the error is %v", valid, err)
		}
		if written := string(v.AppendJSON(nil)); err == nil && !same(decode(t, text), decode(t, written)) {
			t.Fatalf("written as %s", written)
		}
		shallow, shallowErr := b.ParseShallowJSON(text)
		if fmt.Sprint(shallowErr) != fmt.Sprint(err) {
			t.Fatalf("the shallow error is %v, expected %v", shallowErr, err)
		}
		for i := 0; v.Object() != nil && i < len(v.Object().Fields); i++ {
			full := v.Object().Fields[i].Value
			if skipped, isText := shallow.Object().Fields[i].Value.Str(); isText && full.Kind() != event.KindString && len(skipped) < len(full.AppendJSON(nil)) {
				t.Fatalf("%s is shorter than %s", skipped, full.AppendJSON(nil))
			}
		}
	})
}

func decode(t *testing.T, text string) (v any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&v); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return v
}

// same compares numbers by their exact value.
func same(a, b any) bool {
	switch a := a.(type) {
	case json.Number:
		b, ok := b.(json.Number)
		if !ok || a == b {
			return ok
		}
		x, okX := new(big.Rat).SetString(string(a))
		y, okY := new(big.Rat).SetString(string(b))
		return okX && okY && x.Cmp(y) == 0
	case []any:
		b, ok := b.([]any)
		ok = ok && len(a) == len(b)
		for i := range a {
			ok = ok && same(a[i], b[i])
		}
		return ok
	case map[string]any:
		b, ok := b.(map[string]any)
		for key, item := range a {
			other, found := b[key]
			ok = ok && found && same(item, other)
		}
		return ok && len(a) == len(b)
	}
	return a == b
}

// FuzzNumbers holds the quick paths for numbers against strconv and math/big.
func FuzzNumbers(f *testing.F) {
	for _, seed := range []string{"", "-", ".", "+007", "-.5", "25E-2", "129.95", "0.000001", "9223372036854775808", "999999999999.995", "0x10", "Inf", "1_0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		whole, wantOK := new(big.Int).SetString(text, 10)
		if v, ok := event.ParseInt(text); ok != wantOK || ok && v.String() != whole.String() {
			t.Fatalf("ParseInt gives %v, %v", v, ok)
		}
		want, err := strconv.ParseFloat(text, 64)
		got, ok := event.ParseFloat(text)
		if ok != (err == nil && !strings.ContainsAny(text, "xXiInN_")) || ok && got != want {
			t.Fatalf("ParseFloat gives %v, %v", got, ok)
		}
		if back, _ := strconv.ParseFloat(event.Float(got).String(), 64); ok && back != got {
			t.Fatalf("written as %v", event.Float(got))
		}
	})
}

func TestCompare(t *testing.T) {
	ascending := parse(t, `[-1e999,-1,0.5,9007199254740992.0,9007199254740993,12345678901234567890,12345678901234567891,1e999]`).Array()
	for i, v := range ascending[1:] {
		if order, ok := event.Compare(ascending[i], v); order >= 0 || !ok {
			t.Errorf("%v is not below %v", ascending[i], v)
		}
	}
	for pair, want := range map[string]bool{
		`[5,5.0]`: true, `[5,"5"]`: false, `[null,false]`: false, `[["x"],"x"]`: false,
		`[{"a":1,"b":[2]},{"b":[2.0],"a":1}]`: true, `[{"a":null},{"b":null}]`: false,
	} {
		if both := parse(t, pair).Array(); event.Equal(both[0], both[1]) != want {
			t.Errorf("%s: want %v", pair, want)
		}
	}
	if _, ok := event.Compare(event.String("1"), event.Int(2)); ok {
		t.Error("text was ordered against a number")
	}
}
