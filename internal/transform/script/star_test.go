package script_test

import (
	"errors"
	"strings"
	"testing"

	"go.starlark.net/starlark"

	"datastash/event"
	"datastash/internal/transform/script"
)

// run takes code as the body of a function of x, and returns its result as JSON.
func run(code, x string) (string, error) {
	in, err := script.Load(script.Script{Name: "s", Text: code, Function: "f", Parameter: "x", MaxSteps: 100_000})
	if err != nil {
		return "", err
	}
	var b event.Batch
	arg, _ := b.ParseJSON(x)
	result, err := in.Call(in.Globals["f"], starlark.Tuple{script.FromValue(arg)})
	if err != nil {
		return "", err
	}
	v, err := script.ToValue(&b, result)
	return string(v.AppendJSON(nil)), err
}

func TestValuesRoundTrip(t *testing.T) {
	const x = `{"z":[1,2.0,null,true,"é"],"big":123456789012345678901234567890,"a":{}}`
	if got, err := run("return x", x); got != x {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestLibrary(t *testing.T) {
	for code, want := range map[string]string{
		`round(2.567, 2), round(2.6), round(7)`:                                    `[2.57,3,7]`,
		`sum([1, 2.5]), math.floor(1.5)`:                                           `[3.5,1]`,
		`chars("né")`:                                                              `["n","é"]`,
		`json.encode({"z": time.parse("2020-01-02"), "a": 1})`:                     `"{\"z\":\"2020-01-02T00:00:00.000Z\",\"a\":1}"`,
		`json.decode('{"z": 1, "a": [2]}')`:                                        `{"z":1,"a":[2]}`,
		`time.parse("02.01.2020 10", "dd.MM.yyyy HH", "Europe/Paris")`:             `"2020-01-02T09:00:00.000Z"`,
		`time.format(time.from_timestamp(86400), "d MMM yyyy")`:                    `"2 Jan 1970"`,
		`time.format(time.from_timestamp(0), "H:mm Z ZZ z ZZZ", "Asia/Kolkata")`:   `"5:30 +0530 +05:30 IST Asia/Kolkata"`,
		`time.format(time.from_timestamp(0).in_location("America/Lima"), "d H")`:   `"31 19"`,
		`base64.encode("é?>"), base64.decode("w6k_Pg"), base64.decode("w6k/Pg==")`: `["w6k/Pg==","é?>","é?>"]`,
		`time.parse("2020-01-02") - time.parse("2020-01-01")`:                      `86400.0`,
		`re.search(r"(\d+)-(x)?", "a12-").groups()`:                                `["12",null]`,
		`re.search(r"(?<n>\d+)", "a12")["n"], re.match("1", "a1")`:                 `["12",null]`,
		`re.match("(?<n>a)|(?<n>b)", "ab").groupdict()`:                            `{"n":"a"}`,
		`re.search("b+", "abb").group(), re.search("z", "a")`:                      `["bb",null]`,
		`re.findall(r"\d", "1a2"), re.findall(r"(\w)=(\d)", "a=1")`:                `[["1","2"],[["a","1"]]]`,
		`re.findall("x*", "éx"), re.split(r"\s*;\s*", "a ; b;")`:                   `[["","x",""],["a","b",""]]`,
		`re.sub(r"(\d)", r"<\1>", "a1b2"), re.sub("z", "", "a")`:                   `["a<1>b<2>","a"]`,
		`re.sub(re.escape("."), "-", "a.b")`:                                       `"a-b"`,
	} {
		if got, err := run("return "+code, "0"); got != want {
			t.Errorf("%s:\n got %s, %v\nwant %s", code, got, err, want)
		}
	}
}

func TestFaults(t *testing.T) {
	for code, want := range map[string]string{
		"a = 1\nb = (":                    "s:2:6: got end of file",
		"a = 1\nb = nil":                  "s:2:5: undefined: nil (write None)",
		"import os":                       "are always there",
		"a = 1\n\nb = int('q')":           "s:3:8: int: invalid literal",
		"def g():\n  return 1 // 0\ng()":  "s:2:12: floored division by zero",
		"while True:\n  pass":             "the script reached its limit of 100000 steps",
		"def g():\n  g()\ng()":            "the script reached its limit",
		"def process(x):\n  pass":         "s:1:5: nothing calls process; name it f",
		"load('a', 'b')\ndef f(x): pass":  "a script is one file",
		"return 'é'[:1]":                  "not valid UTF-8",
		"return float('nan')":             "not a finite number",
		"return {1: 2}":                   "the key 1 is not text",
		"return len":                      "cannot be stored",
		"a = []\na.append(a)\nreturn a":   "holds itself",
		"return re.search('(', '')":       "s:1:17: ",
		"return time.parse('31.02.2020')": "does not fit ISO8601",
	} {
		if _, err := run(code, "0"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", code, err, want)
		}
	}
}

func TestEachCallHasItsOwnSteps(t *testing.T) {
	in, err := script.Load(script.Script{Text: "for i in range(n): pass", Function: "f", Parameter: "n", MaxSteps: 200})
	if err != nil {
		t.Fatal(err)
	}
	for _, n := range []int{10, 10, 10, 1000, 10} {
		if _, err := in.Call(in.Globals["f"], starlark.Tuple{starlark.MakeInt(n)}); (err != nil) != (n == 1000) {
			t.Errorf("%d turns: %v", n, err)
		}
	}
}

func TestProblemShowsTheLine(t *testing.T) {
	_, err := script.Load(script.Script{Name: "a.star", Text: "a = 1\nb = 'é' + c\n"})
	fault, _ := errors.AsType[*script.Error](err)
	const want = "a.star:2:11: error: undefined: c\n 2 | b = 'é' + c\n   |           ^"
	if got := fault.Problem().Error(); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestDedent(t *testing.T) {
	for text, want := range map[string]string{
		"\n    if a:\n      b\n  ": "\nif a:\n  b\n  ",
		" a\n\t\tb\n\t\tc":         "a\nb\nc",
		"if a:\n   b":              "if a:\n   b",
		"\r\n# why\r\n  a\r\n":     "\r\n# why\r\na\r\n",
	} {
		if got := script.Dedent(text); got != want {
			t.Errorf("%q: got %q", text, got)
		}
	}
}
