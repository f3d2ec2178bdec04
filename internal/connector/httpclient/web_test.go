package httpclient

import (
	"encoding/json"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/config/logstash"
	"datastash/internal/config/options"
	"datastash/plugin"
)

func TestDefaultsMatchTheTags(t *testing.T) {
	var tagged Options
	var problems diag.List
	options.Decoder{Problems: &problems}.Decode(new(logstash.Plugin), plugin.Doc{}, &tagged)
	if !reflect.DeepEqual(tagged, Defaults()) {
		t.Errorf("the tags give %+v\n%v", tagged, problems)
	}
}

// Whatever a field holds, the server reads that same text in the same place.
func FuzzFieldsStayText(f *testing.F) {
	for _, seed := range []string{"a b", "../x", "?#&=%41", "é\r\nX: 1", `"\`, ".."} {
		f.Add(seed)
	}
	address, _ := event.ParseTemplate("http://host/a b/%{message}/z?q=%{message}")
	header, _ := event.ParseTemplate("%{message}")
	body, _ := event.ParseTemplate(`["\"","%{message}","%{message}"]`)
	target, _ := NewTarget(address, Headers{{Key: "X", Value: header}}, "")
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			return
		}
		e := new(event.Batch).NewEvent()
		e.Append(event.MessageKey, event.String(text))
		var items []string
		if filled, _ := AppendJSON(nil, body, e); json.Unmarshal(filled, &items) != nil || !reflect.DeepEqual(items, []string{`"`, text, text}) {
			t.Errorf("%q gave %s", text, filled)
		}
		route, err := target.AppendRoute(nil, e)
		if (err != nil) != strings.HasPrefix("..", text) {
			t.Fatalf("%q: %v", text, err)
		} else if err != nil {
			return
		}
		r := target.Request("GET", string(route))
		u, err := ParseURL(r.URL)
		if err != nil {
			t.Fatal(err)
		}
		segments := strings.Split(u.EscapedPath(), "/")
		segment, _ := url.PathUnescape(segments[2])
		if len(segments) != 4 || segment != text || u.Query().Get("q") != text || CheckHeader("X", r.Header.Get("X")) != nil {
			t.Errorf("%q gave %+v", text, r)
		}
	})
}
