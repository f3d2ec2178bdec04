package input

import (
	"datastash/internal/connector/elasticsearch"
	"datastash/internal/connector/httpclient"
	"datastash/plugin"
)

func init() {
	const useRange = "select new documents with a range in query, such as now-1h, and give the output a document_id"
	doc := plugin.Doc{
		Name:    "elasticsearch",
		Summary: "Reads the documents that a search finds in Elasticsearch or OpenSearch, once or on a schedule.",
		Details: "Pages come from the scroll API, so one search sees one snapshot. A failed shard, an expired scroll or a lost page is an error, " +
			"never a shorter result. No position is kept: each search reads all its hits again. With `--once` the search runs once, immediately.",
		Example: `elasticsearch { hosts => ["search.example.com"] index => "orders" query => '{ "query": { "term": { "paid": true } } }' docinfo => true }`,
		Ignored: append([]string{"codec", "retries", "scan", "schedule_overlap", "search_api", "slices", "socket_timeout_seconds"}, httpclient.Ignored...),
		Refused: map[string]string{"tracking_field": useRange, "tracking_field_seed": useRange, "last_run_metadata_path": useRange},
	}
	plugin.RegisterInput(doc, elasticsearch.NewInput)

	doc.Name, doc.Summary = "opensearch", "Is another name for the elasticsearch input."
	doc.Example = `opensearch { hosts => ["search.example.com"] index => "orders" }`
	plugin.RegisterInput(doc, elasticsearch.NewInput)
}
