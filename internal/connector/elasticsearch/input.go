package elasticsearch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"datastash/event"
	"datastash/internal/config/schedule"
	"datastash/internal/connector/httpclient"
	"datastash/plugin"
)

const (
	inputBlockBytes    = 128 << 10
	clearScrollTimeout = 2 * time.Second
)

// InputOptions are those of the elasticsearch input.
type InputOptions struct {
	ClusterOptions
	Index               string            `opt:"index" default:"logstash-*" doc:"Indexes or aliases to read, separated by commas."`
	Query               string            `opt:"query" default:"{ \"sort\": [ \"_doc\" ] }" doc:"The search request, as JSON."`
	QueryType           string            `opt:"query_type" default:"dsl" enum:"dsl" doc:"ES|QL is not supported."`
	ResponseType        string            `opt:"response_type" default:"hits" enum:"hits,aggregations" doc:"hits gives an event for each document, and aggregations one for the search."`
	Size                int64             `opt:"size" default:"1000" min:"1" doc:"Documents in a page."`
	Scroll              string            `opt:"scroll" default:"1m" doc:"How long the server keeps the search between two pages."`
	Schedule            schedule.Schedule `opt:"schedule" doc:"When to search, as a cron line. Without it, the search runs once."`
	Target              *event.Path       `opt:"target" doc:"Field to put each document under, instead of the top level."`
	Docinfo             bool              `opt:"docinfo" doc:"Add docinfo_fields to each event."`
	DocinfoFields       []string          `opt:"docinfo_fields" default:"[\"_index\", \"_type\", \"_id\"]" doc:"Fields of the hit to add."`
	DocinfoTarget       *event.Path       `opt:"docinfo_target" doc:"Where they go: by default @metadata, or in ECS mode [@metadata][input][elasticsearch]."`
	InputConnectTimeout time.Duration     `opt:"connect_timeout_seconds" doc:"Replaces connect_timeout."`
	InputRequestTimeout time.Duration     `opt:"request_timeout_seconds" doc:"Replaces timeout."`
}

// Input is the elasticsearch input.
type Input struct {
	cluster *cluster
	options InputOptions
	log     *slog.Logger
	body    []byte
	// A record is built under recordPath of a scratch event, so that its JSON includes @metadata.
	recordPath, documentPath, docinfoPath *event.Path
	batch                                 event.Batch
	block                                 plugin.Block
}

// NewInput checks the options, without connecting.
func NewInput(env *plugin.Env, o InputOptions) (plugin.Input, error) {
	o.ConnectTimeout, o.Timeout = cmp.Or(o.InputConnectTimeout, o.ConnectTimeout), cmp.Or(o.InputRequestTimeout, o.Timeout)
	if env.Once {
		o.Schedule = schedule.Schedule{}
	}
	underRecord := func(path *event.Path) *event.Path {
		return event.PathOf(append([]string{"record"}, path.Names()...)...)
	}
	in := &Input{options: o, log: env.Log, recordPath: event.PathOf("record")}
	in.docinfoPath = underRecord(cmp.Or(o.DocinfoTarget, env.Field("@metadata", "[@metadata][input][elasticsearch]")))
	if in.documentPath = in.recordPath; o.Target != nil {
		in.documentPath = underRecord(o.Target)
	}
	in.block = plugin.Block{Source: &plugin.Source{Name: "elasticsearch " + o.Index, ID: plugin.NewID()}, Delimiter: "\n"}
	var errCluster, errCodec error
	in.cluster, errCluster = newCluster(env, o.ClusterOptions)
	in.block.Codec, errCodec = env.NewCodec("json_lines")
	return in, errors.Join(errCluster, errCodec, in.buildBody())
}

func (in *Input) buildBody() error {
	query, err := in.batch.ParseJSON(in.options.Query)
	if query.Object() == nil {
		return plugin.BadOption("query", "query must be a JSON object: %v", cmp.Or(err, errors.New("it is another value"))).
			WithHint(`for example, query => '{ "query": { "match_all": {} } }'`)
	}
	size := in.options.Size
	if in.options.ResponseType == "aggregations" {
		size = 0
	}
	query.Object().Put(event.KeyOf("size"), event.Int(size))
	in.body = query.AppendJSON(nil)
	return nil
}

// Traits says whether the input ends.
func (in *Input) Traits() plugin.InputTraits {
	return plugin.InputTraits{Finite: in.options.Schedule.Finite()}
}

// Run searches until the schedule or ctx ends. A scheduled search that fails
// after an earlier one has succeeded is repeated at the next time.
func (in *Input) Run(ctx context.Context, sink plugin.Sink) error {
	defer in.cluster.Close()
	read, hasSucceeded := in.readHits, false
	if in.options.ResponseType == "aggregations" {
		read = in.readAggregations
	}
	return in.options.Schedule.Run(ctx, func() error {
		err := read(ctx, sink)
		if errDelivery := cmp.Or(in.sendBlock(sink), sink.Drain()); errDelivery != nil || ctx.Err() != nil {
			return errDelivery
		}
		if err != nil && hasSucceeded {
			in.log.Warn(fmt.Sprintf("the search is repeated at its next time: %v", err))
			return nil
		}
		hasSucceeded = true
		return err
	})
}

func (in *Input) search(ctx context.Context, path string, body []byte) (Result, error) {
	response, err := in.cluster.call(ctx, http.MethodPost, path, body)
	if err != nil {
		return Result{}, err
	}
	in.batch.Reset()
	return ParseResult(&in.batch, string(response.Body))
}

func (in *Input) readAggregations(ctx context.Context, sink plugin.Sink) error {
	result, err := in.search(ctx, buildSearchPath(in.options.Index), in.body)
	if err != nil || result.Aggregations.IsNull() {
		return err
	}
	return in.addRecord(sink, result.Aggregations, event.Null())
}

func (in *Input) readHits(ctx context.Context, sink plugin.Sink) error {
	page, err := in.search(ctx, httpclient.WithQuery(buildSearchPath(in.options.Index), "scroll", in.options.Scroll), in.body)
	if err != nil {
		return err
	}
	totalHits, hitCount := page.TotalHits, int64(0)
	var scrollID []byte
	defer func() { in.clearScroll(ctx, scrollID) }()
	for {
		if page.scrollID != "" {
			scrollID = event.AppendJSONString(nil, page.scrollID)
		}
		for _, hit := range page.Hits {
			if err := in.addRecord(sink, GetMember(hit, "_source"), hit); err != nil {
				return err
			}
		}
		if hitCount += int64(len(page.Hits)); len(page.Hits) == 0 {
			break
		}
		body := fmt.Appendf(nil, `{"scroll":%s,"scroll_id":%s}`, event.AppendJSONString(nil, in.options.Scroll), scrollID)
		if page, err = in.search(ctx, "_search/scroll", body); IsQueryError(err) {
			return fmt.Errorf("the search expired after %d of %d documents; raise scroll, or lower size: %w", hitCount, totalHits, err)
		} else if err != nil {
			return err
		}
	}
	if hitCount < totalHits { // the server does not repeat a page whose response was lost
		return fmt.Errorf("only %d of %d documents were received, since a response was lost; run the search again", hitCount, totalHits)
	}
	return nil
}

func (in *Input) clearScroll(ctx context.Context, scrollID []byte) {
	if scrollID == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), clearScrollTimeout)
	defer cancel()
	request := &httpclient.Request{Method: http.MethodDelete, Header: in.cluster.header, Body: fmt.Appendf(nil, `{"scroll_id":[%s]}`, scrollID)}
	_, _ = in.cluster.try(ctx, request, "_search/scroll") // otherwise the scroll expires
}

func (in *Input) addRecord(sink plugin.Sink, document, hit event.Value) error {
	if document.Object() == nil {
		document = event.Hash(in.batch.NewObject(0)) // the query has turned _source off
	}
	e := in.batch.NewEvent()
	err := e.Set(in.documentPath, document)
	for _, name := range in.options.DocinfoFields {
		if in.options.Docinfo && !hit.IsNull() {
			err = cmp.Or(err, e.Set(event.PathOf(name).Under(in.docinfoPath), GetMember(hit, name)))
		}
	}
	if err != nil {
		return fmt.Errorf("the document %s has a value at docinfo_target that is no hash; choose another docinfo_target", GetMember(hit, "_id"))
	}
	in.block.Data = append(e.Get(in.recordPath).AppendJSON(in.block.Data), '\n')
	in.block.Ends = append(in.block.Ends, int32(len(in.block.Data)))
	if len(in.block.Data) < inputBlockBytes {
		return nil
	}
	return in.sendBlock(sink)
}

func (in *Input) sendBlock(sink plugin.Sink) error {
	block := &in.block
	if len(block.Ends) == 0 {
		return nil
	}
	err := sink.Send(*block)
	block.Offset, block.Line = block.Offset+int64(len(block.Data)), block.Line+int64(len(block.Ends))
	block.Data, block.Ends = block.Data[:0], block.Ends[:0]
	return err
}
