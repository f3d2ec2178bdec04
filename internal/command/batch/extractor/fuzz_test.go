package extractor

import (
	"testing"

	"datastash/event"
	"datastash/plugin/role"
)

// check compiles before{}after once. Used again and again, the query must give
// what a new one gives, whatever it has kept.
func check(t *testing.T, e role.Extractor, document, before, after string) {
	path := role.Path{before, after}
	kept, _ := e.Compile(path)
	if kept == nil {
		return
	}
	var doc role.Document
	doc.Start(role.Payload{Data: document})
	for _, arg := range []event.Value{event.Int(1), event.Int(2), event.String("a"), event.Int(1)} {
		fresh, _ := e.Compile(path)
		got, errGot := kept(&doc, []event.Value{arg})
		want, errWant := fresh(&doc, []event.Value{arg})
		if errGot == nil && errWant == nil && got.String() != want.String() {
			t.Errorf("%s gave %v, and when new %v", path.Fill([]event.Value{arg}), got, want)
		}
	}
}

func FuzzJSONPath(f *testing.F) {
	f.Add("$..a[", "].b|c")
	f.Add("a[?(@.b == ", " || @.c =~ /x/i)].`parent`")
	f.Add("(* where b).'", "'[1:]")
	f.Fuzz(func(t *testing.T, before, after string) {
		check(t, treeExtractor{jsonFormat{}, "take_all"}, `{"a":[{"b":1},{"b":2,"c":"x"},{"a":[0,{"b":null}]}],"c":{"a":"yz","b":1}}`, before, after)
	})
}

func FuzzXPath(f *testing.F) {
	f.Add("//a[", "]/following::*[last()]")
	f.Add(`count((//a | b)[@k = "`, `"]/ancestor::*) div 2`)
	f.Add("//a[count(../a[position() <= ", "]) = 2]/text()")
	f.Fuzz(func(t *testing.T, before, after string) {
		e := xpathExtractor{format: markupFormat{}, strategy: "take_all"}
		check(t, e, `<r><a k="1">x<a k="a">y</a></a><b k="2"><!--c--></b><a k="2">3</a></r>`, before, after)
	})
}

func FuzzRegex(f *testing.F) {
	f.Add(`(?i)(?P<n>[^\]\d]){2,}?`, `(?P=n)?$`)
	f.Fuzz(func(t *testing.T, before, after string) {
		check(t, regexExtractor{Group: "0", DecodeBytes: true}, "ab1 é2\n", before, after)
	})
}
