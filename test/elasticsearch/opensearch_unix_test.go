//go:build unix

package elasticsearch_test

import (
	"fmt"
	"os"
	"testing"

	"datastash/internal/testutil/clitest"
)

func TestOpenSearch(t *testing.T) {
	s := startOpenSearch(t)
	load := func(t *testing.T, csv, options string) clitest.Job {
		return clitest.NewJob(t, csv, fmt.Sprintf(`opensearch { hosts => %q %s }`, s.url, options))
	}
	counts := func(t *testing.T, index string, want int) {
		t.Helper()
		if got := s.count(index); got != want {
			t.Errorf("%s holds %d documents, want %d", index, got, want)
		}
	}

	t.Run("actions", func(t *testing.T) {
		const byID = `index => items document_id => "%{id}" `
		j := load(t, "do,id,n\nindex,a,1\ncreate,b,2\ncreate,b,3\nupdate,a,4\nindex,c,5\ndelete,c,6\ndelete,c,7\nupdate,d,8\n", byID+`action => "%{do}"`)
		j.Run(3)
		holds(t, j.Rejects(), "create,b,3", "version_conflict", "update,d,8", "document_missing")
		counts(t, "items", 2)
		holds(t, s.ask("GET", "/items/_doc/a"), `"n":"4"`)

		load(t, "id,n\ne,1\n", byID+`action => update doc_as_upsert => true compression_level => 6`).Run(0)
		load(t, "id,n\ne,2\ne,3\n", byID+`action => update script => "ctx._source.n += params.event.n"`).Run(0)
		holds(t, s.ask("GET", "/items/_doc/e"), `"n":"123"`)
		load(t, "id,n\nf,9\n", byID+`action => update scripted_upsert => true script => "ctx._source.m = %{n}"`).Run(0)
		holds(t, s.ask("GET", "/items/_doc/f"), `"m":9`)
		load(t, "id,n\ng,41\n", byID+`version => "%{n}" version_type => external routing => "r"`).Run(0)
		holds(t, s.ask("GET", "/items/_doc/g?routing=r"), `"_version":41`)
	})

	t.Run("searches", func(t *testing.T) { testSearches(t, s) })

	t.Run("templates", func(t *testing.T) {
		const mappings = `"mappings":{"properties":{"n":{"type":"integer"}}}`
		for name, template := range map[string]string{
			"legacy":     `{"template":"legacy*",` + mappings + `}`,
			"composable": `{"index_patterns":["composable*"],"template":{` + mappings + `}}`,
		} {
			j := load(t, "id,n\na,1\nb,many\nc,3\n", fmt.Sprintf(`index => %s template => "t.json" template_name => %[1]s`, name))
			clitest.Write(t, j.Dir, "t.json", template)
			j.Run(3)
			holds(t, j.Rejects(), "b,many", "mapper_parsing_exception")
			counts(t, name, 2)
		}
		load(t, numbered(2, 2), ``).Run(0)
		holds(t, s.ask("GET", "/logstash-*/_mapping"), "geo_point")
	})

	t.Run("a closed index is no fault of the rows", func(t *testing.T) {
		s.ask("PUT", "/shut")
		s.ask("POST", "/shut/_close")
		j := load(t, numbered(2, 2), `index => shut`)
		holds(t, j.Run(1), "index_closed_exception")
		load(t, numbered(2, 2), `index => shut drop_error_types => index_closed_exception`).Run(3)
		s.ask("POST", "/shut/_open")
		j.Run(0)
		counts(t, "shut", 2)
	})

	t.Run("row errors and destination errors", func(t *testing.T) {
		s.putJSON("/_ingest/pipeline/check", `{"processors":[{"fail":{"if":"ctx.n == '0' || ctx.n == '4'","message":"invalid n"}}]}`)
		j := load(t, numbered(5, 5), `index => checked pipeline => check`)
		j.Run(3)
		holds(t, j.Rejects(), `"0,0"`, `"4,4"`, "invalid n")
		counts(t, "checked", 3)

		s.putJSON("/archive", `{"aliases":{"frozen":{"is_write_index":false}}}`)
		s.putJSON("/_cluster/settings", `{"transient":{"cluster.max_shards_per_node":1}}`)
		defer s.putJSON("/_cluster/settings", `{"transient":{"cluster.max_shards_per_node":null}}`)
		for options, hint := range map[string]string{
			`index => checked pipeline => missing`: "check pipeline",
			`index => frozen`:                      "set is_write_index",
			`index => "new-%{id}"`:                 "raise cluster.max_shards_per_node",
		} {
			j := load(t, numbered(3, 3), options)
			holds(t, j.Run(1), hint)
			if j.Rejects() != "" {
				t.Errorf("%s: %s", options, j.Rejects())
			}
		}
	})

	t.Run("data stream", func(t *testing.T) {
		load(t, numbered(3, 3), `data_stream => true data_stream_dataset => shop`).Run(0)
		holds(t, s.ask("GET", "/_data_stream"), `"name":"logs-shop-default"`)
		counts(t, "logs-shop-default", 3)
	})

	t.Run("both ends are killed in mid-stream", func(t *testing.T) {
		const rows = 20_000
		j := load(t, numbered(rows, 1), `index => many batch_size => 100 rate_limit => 50 retry_max_interval => 1 give_up_after => 600`)
		first := clitest.Start(t, j.Dir, "--once", "-e", j.Config)
		clitest.Await(t, "the first rows", func() bool { return s.count("many") > 0 })
		first.Stop(os.Kill)
		before := s.count("many")
		second := clitest.Start(t, j.Dir, "--once", "-e", j.Config)
		clitest.Await(t, "more rows", func() bool { return s.count("many") > before })
		s.kill()
		s.start()
		r := second.Wait()
		if holds(t, r.Stderr, "trying again"); r.Status != 0 {
			t.Fatalf("exit status %d", r.Status)
		}
		counts(t, "many", rows)
	})
}
