package rubyhost

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func describeUsage(u Usage) string {
	var parts []string
	add := func(isPresent bool, text string) {
		if isPresent {
			parts = append(parts, text)
		}
	}
	add(u.ReadsAny, "sends all")
	add(!u.ReadsAny, fmt.Sprint("sends ", u.findNeededFields()))
	add(len(u.Assigns) > 0, fmt.Sprint("assigns ", u.Assigns))
	add(len(u.Removes) > 0, fmt.Sprint("removes ", u.Removes))
	add(u.AssignsAny, "assigns any")
	add(u.RemovesAny, "removes any")
	add(u.IsStateful, "stateful")
	return strings.Join(parts, "; ")
}

func TestAnalyze(t *testing.T) {
	if _, err := newCommand(); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	const escaped = "sends all; assigns any; removes any"
	for _, c := range []struct{ init, code, expected string }{
		{"", `event.set 'a', "#{event.get('[b][c]')}"; event.remove("d")`, "sends [[b] [d]]; assigns [a]; removes [d]"},
		{"", `event.set('a', event.get('a').to_f * 2)`, "sends [[a]]"},
		{"", `event.set('[a][b]', event.sprintf('%{c}'))`, "sends [[a] [@timestamp] [c]]; assigns [[a][b]]"},
		{"", `%w[x y].each { |k| event.set("[a][#{k}]", 1) }`, "sends [[a]]; assigns [[a]]"},
		{"", `event.get('a').strip!`, "sends [[a]]; assigns [a]"},
		{"", `event.set('n', event.to_hash.size)`, "sends all; assigns [n]"},
		{"", `event.get("\x61")`, "sends all"},
		{"", `event.get(*names)`, "sends all"},
		{"", `event.remove(event.get('a'))`, "sends all; removes any"},
		{"", `other = event`, escaped},
		{"", `helper(event:)`, escaped},
		{"", `event.send(:get, 'a')`, escaped},
		{"", `eval('1')`, escaped + "; stateful"},
		{"@names = %w[a b]; LIMIT = { 'a' => 1 }.freeze", `@names.size + LIMIT['a']; logger.info($1)`, "sends []"},
		{"", `@n ||= 0`, "sends []; stateful"},
		{"@h = {}", `h = @h; h['a'] = 1`, "sends []; stateful"},
		{"SEEN = []", `SEEN << 1`, "sends []; stateful"},
		{"@ids = (1..).each", `@ids.next`, "sends []; stateful"},
		{"def count = @n = @n.to_i + 1", `count`, "sends []; stateful"},
		{"n = 0; @count = -> { n += 1 }", `@count.()`, "sends []; stateful"},
	} {
		t.Run(c.code, func(t *testing.T) {
			t.Parallel()
			usage, err := Analyze(Source{Option: "init", Text: c.init}, Source{Option: "code", Text: c.code, Parameters: "event, &new_event_block"})
			if actual := describeUsage(usage); err != nil || actual != c.expected {
				t.Errorf("usage = %q, %v; expected %q", actual, err, c.expected)
			}
		})
	}
}
