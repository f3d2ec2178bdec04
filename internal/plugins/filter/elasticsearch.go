package filter

import (
	"context"
	"errors"
	"fmt"

	"datastash/event"
	"datastash/internal/connector/elasticsearch"
	"datastash/internal/connector/httpclient"
	"datastash/plugin"
)

type elasticsearchOptions struct {
	elasticsearch.LookupOptions
	Fields            plugin.Hash[*event.Path, *event.Path] `opt:"fields" doc:"For each field of the documents found, the event's field that gets it. Several hits give an array."`
	DocinfoFields     plugin.Hash[*event.Path, *event.Path] `opt:"docinfo_fields" doc:"The same for the hits' own fields, such as _id and _index."`
	AggregationFields plugin.Hash[string, *event.Path]      `opt:"aggregation_fields" doc:"The same for aggregations, by name."`
	Target            *event.Path                           `opt:"target" doc:"Field to put the results under, instead of the top level."`
	FailureTags       []string                              `opt:"tag_on_failure" default:"_elasticsearch_lookup_failure" doc:"Tags for an event whose search the server refused, or that lacks a field which the query needs."`
}

func init() {
	doc := plugin.Doc{
		Name:    "elasticsearch",
		Summary: "Searches Elasticsearch or OpenSearch for each event, and copies fields of the results.",
		Details: "Searches run concurrently. Values are escaped in the query, so they never act as operators or wildcards. " +
			"`[@metadata][total_hits]` gets the number of hits, and the common options apply only if something was found. " +
			"A cluster that is unavailable is retried, and one that refuses the credentials ends the run.",
		Example: `elasticsearch { hosts => ["search.example.com"] index => "orders" query => "id:%{order}" fields => { "total" => "order_total" } }`,
		Ignored: append([]string{"retry_on_failure", "retry_on_status"}, httpclient.Ignored...),
		Refused: map[string]string{"query_params": "ES|QL is not supported; use query_template"},
	}
	plugin.RegisterFilter(doc, newElasticsearch)

	doc.Name, doc.Summary = "opensearch", "Is another name for the elasticsearch filter."
	doc.Example = `opensearch { index => "orders" query => "id:%{order}" fields => { "total" => "order_total" } }`
	plugin.RegisterFilter(doc, newElasticsearch)
}

// elasticsearchFilter is shared by the workers.
type elasticsearchFilter struct {
	elasticsearchOptions
	failureLog
	lookup        *elasticsearch.Lookup
	totalHitsPath *event.Path
	targets       []*event.Path
}

type elasticsearchCall struct {
	request  elasticsearch.SearchRequest
	response string
	err      error
}

func newElasticsearch(env *plugin.Env, o elasticsearchOptions) (plugin.Filter, error) {
	return plugin.Shared(env, func() (*elasticsearchFilter, error) {
		lookup, err := elasticsearch.NewLookup(env, o.LookupOptions)
		f := &elasticsearchFilter{elasticsearchOptions: o, failureLog: failureLog{env: env}, lookup: lookup, totalHitsPath: event.PathOf("@metadata", "total_hits")}
		addTarget := func(path *event.Path) *event.Path {
			err = errors.Join(err, path.Err())
			f.targets = append(f.targets, path.Under(o.Target))
			return path.Under(o.Target)
		}
		f.Fields = nil
		for _, pair := range o.Fields {
			source := event.PathOf(append([]string{"_source"}, pair.Key.Names()...)...)
			f.Fields = append(f.Fields, plugin.Pair[*event.Path, *event.Path]{Key: source, Value: addTarget(pair.Value)})
		}
		for _, pair := range o.DocinfoFields {
			f.Fields = append(f.Fields, plugin.Pair[*event.Path, *event.Path]{Key: pair.Key, Value: addTarget(pair.Value)})
		}
		for i, pair := range o.AggregationFields {
			f.AggregationFields[i].Value = addTarget(pair.Value)
		}
		return f, err
	})
}

func (f *elasticsearchFilter) Traits() plugin.FilterTraits {
	return plugin.FilterTraits{Effects: true, Parallel: f.lookup.CountParallel(), Handles: f.targets, Replaces: f.targets}
}

func (f *elasticsearchFilter) Filter(b *event.Batch) {
	calls := make([]elasticsearchCall, len(b.Events))
	for i, e := range b.Events {
		calls[i].request, calls[i].err = f.lookup.BuildRequest(e)
	}
	err := httpclient.Each(f.env.RunContext(), len(calls), f.lookup.CountParallel(), nil, func(ctx context.Context, i int) error {
		call := &calls[i]
		if call.err != nil {
			return nil
		}
		if call.response, call.err = f.lookup.Search(ctx, call.request); elasticsearch.IsQueryError(call.err) {
			return nil
		}
		return call.err
	})
	if err != nil {
		f.failRun(b, err)
		return
	}
	for i, e := range b.Events {
		err := calls[i].err
		if err == nil {
			err = f.copyResults(e, calls[i].response)
		}
		if err != nil {
			f.failEvent(e, f.FailureTags, fmt.Errorf("the search failed: %w", err))
		}
	}
}

func (f *elasticsearchFilter) copyResults(e *event.Event, response string) error {
	b := e.Batch()
	result, err := elasticsearch.ParseResult(b, response)
	if err != nil {
		return err
	}
	err = e.Set(f.totalHitsPath, event.Int(result.TotalHits))
	for i := 0; len(result.Hits) > 0 && i < len(f.Fields); i++ {
		values := b.Values(len(result.Hits))
		for _, hit := range result.Hits {
			values = append(values, b.Clone(elasticsearch.GetMember(hit, f.Fields[i].Key.Names()...)))
		}
		value := event.Array(values)
		if len(values) == 1 {
			value = values[0]
		}
		err = errors.Join(err, e.Set(f.Fields[i].Value, value))
	}
	hasAggregations := len(result.Aggregations.Fields()) > 0
	for i := 0; hasAggregations && i < len(f.AggregationFields); i++ {
		pair := f.AggregationFields[i]
		err = errors.Join(err, e.Set(pair.Value, b.Clone(elasticsearch.GetMember(result.Aggregations, pair.Key))))
	}
	if len(result.Hits) == 0 && !hasAggregations {
		e.Fail() // remove_field does not apply, so the runner must check for hidden values
	}
	return err
}
