//go:build unix

package elasticsearch_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
)

// testSearches tests the input and the filter, on the server of TestOpenSearch.
func testSearches(t *testing.T, s *openSearch) {
	hosts, directory := fmt.Sprintf("hosts => %q", s.url), t.TempDir()
	run := func(expectedStatus int, stdin, config string) clitest.Result {
		t.Helper()
		result := clitest.Run(t, directory, stdin, "-e", strings.ReplaceAll(config, "HOSTS", hosts))
		if result.Status != expectedStatus {
			t.Errorf("status %d, expected %d:\n%s", result.Status, expectedStatus, result.Stderr)
		}
		return result
	}
	var documents, expected []string
	for number := range 250 {
		documents = append(documents, fmt.Sprintf(`{"id":"k-%d","n":%[1]d,"group":%d}`, number, number%2))
		expected = append(expected, fmt.Sprintf("k-%d %[1]d\n", number))
	}
	s.putJSON("/stock", `{"settings":{"number_of_shards":2},"mappings":{"properties":{"id":{"type":"keyword"}}}}`)
	run(0, strings.Join(documents, "\n"), `input { stdin { codec => json_lines } } output { opensearch { HOSTS index => stock document_id => "%{id}" } }`)
	s.count("stock")

	result := run(0, "", `input { opensearch { HOSTS index => stock size => 40 docinfo => true target => "doc" } }
		output { stdout { codec => line { format => "%{[@metadata][_id]} %{[doc][n]}" } } }`)
	if slices.Sort(expected); !slices.Equal(slices.Sorted(strings.Lines(result.Stdout)), expected) {
		t.Errorf("the input read:\n%s", result.Stdout)
	}
	holds(t, s.ask("GET", "/stock/_stats/search"), `"scroll_current":0`)
	holds(t, run(0, "", `input { elasticsearch { HOSTS index => stock response_type => aggregations query => '{"aggs":{"top":{"max":{"field":"n"}}}}' } }
		output { stdout { codec => json_lines } }`).Stdout, `"top":{"value":249.0}`)
	holds(t, run(1, "", `input { elasticsearch { HOSTS index => absent } }`).Stderr, "index_not_found_exception")

	const printResults = ` output { stdout { codec => line { format => "%{n} %{[@metadata][total_hits]} %{tags}" } } }`
	result = run(0, `{"id":"k-7"}`+"\n"+`{"id":"*"}`+"\n"+`{"id":"x OR n:1"}`+"\n"+`{"id":">k"}`+"\n{}\n", `input { stdin { codec => json_lines } }
		filter { elasticsearch { HOSTS index => stock query => "id:%{id}" fields => { "n" => "n" } add_tag => "found" } }`+printResults)
	if expected := "7 1 found\n" + strings.Repeat("%{n} 0 %{tags}\n", 3) + "%{n} %{[@metadata][total_hits]} _elasticsearch_lookup_failure\n"; result.Stdout != expected {
		t.Errorf("the filter gave:\n%s%s", result.Stdout, result.Stderr)
	}
	clitest.Write(t, directory, "query.json", `{"size":2,"sort":["n"],"query":{"term":{"group":%{group}}},"aggs":{"top":{"max":{"field":"n"}}}}`)
	result = run(0, `{"group":1}`+"\n"+`{"group":"one"}`, `input { stdin { codec => json_lines } } filter { opensearch { HOSTS index => stock query_template => "query.json"
		docinfo_fields => { "_id" => "ids" } aggregation_fields => { "top" => "top" } target => "r" } } output { stdout { codec => json_lines } }`)
	holds(t, result.Stdout, `"r":{"ids":["k-1","k-3"],"top":{"value":249.0}}`, "_elasticsearch_lookup_failure")
}
