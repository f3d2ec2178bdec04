package output

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"datastash/event"
	"datastash/internal/config/options"
	"datastash/internal/connector/httpclient"
	"datastash/plugin"
)

type httpOptions struct {
	URL                *event.Template                  `opt:"url,required" doc:"Where to send. Fields are escaped in the path and the query."`
	Method             string                           `opt:"http_method,required" enum:"put,post,patch,delete,get,head" doc:"The request's method: put, post, patch, delete, get or head."`
	Format             string                           `opt:"format" default:"json" enum:"json,json_batch,ndjson,form,message" doc:"json, form and message send one row in a request; json_batch sends many as an array, and ndjson as lines."`
	Message            *event.Template                  `opt:"message" doc:"The body, for the format message. If the content type is JSON, a field between quotes is escaped."`
	Mapping            plugin.Hash[string, event.Value] `opt:"mapping" doc:"What to send instead of the whole event. It may nest; each leaf is text with placeholders."`
	TypedMapping       event.Value                      `opt:"typed_mapping" doc:"As mapping, but numbers and booleans stay so, and a leaf that is one field reference keeps the field's type and nesting. It is a hash, or JSON text."`
	Wrap               string                           `opt:"wrap" doc:"A key under which a json or json_batch body goes, as in {\"records\": [...]}."`
	RowErrors          string                           `opt:"row_errors" doc:"The path of each row's error in a 2xx response, such as results[].error. A row is rejected unless its value is null, false or empty."`
	RowSuccess         string                           `opt:"row_success" doc:"The inverse of row_errors: a row is rejected if its value at this path is null, false or empty."`
	Responses          string                           `opt:"responses" doc:"A JSON Lines file to which each row's source line and response are appended."`
	ContentType        string                           `opt:"content_type" doc:"By default the format's own. A Content-Type in headers wins."`
	Headers            httpclient.Headers               `opt:"headers" doc:"Headers, with placeholders. A line break in a field becomes a space."`
	Compress           bool                             `opt:"http_compression" doc:"Compress each body with gzip."`
	BatchSize          int                              `opt:"batch_size" min:"1" doc:"Most rows in a json_batch or ndjson request; by default the -b flag."`
	BatchBytes         options.Size                     `opt:"batch_bytes" default:"4MB" doc:"Most bytes in such a request, before compression. A larger row goes alone."`
	RetryFailed        bool                             `opt:"retry_failed" default:"true" doc:"If false, a row is set aside instead of being tried again."`
	RetryableCodes     []int                            `opt:"retryable_codes" doc:"Statuses that are retried: by default 408, 421, 425, 429, 500, 502, 503, 504 and 520 to 529."`
	IgnorableCodes     []int                            `opt:"ignorable_codes" doc:"Statuses that count as delivered, besides 2xx."`
	InitialRejectLimit int                              `opt:"initial_reject_limit" default:"100" min:"0" doc:"The run fails, and keeps its position, once this many rows get 400 or 422 before any is accepted. 0 means no limit."`
	httpclient.Options
}

func init() {
	plugin.RegisterOutput(plugin.Doc{
		Name:    "http",
		Summary: "Sends rows to a web API, one at a time or in batches.",
		Details: `Delivery is at least once. Each request has an Idempotency-Key, which is the same when the request is
repeated, after a crash too, and differs between rows, equal ones too.

Requests run concurrently, as many as pool_max and pool_max_per_route allow. PUT, PATCH and DELETE requests to one URL
go one after another, in input order; pool_max => 1 orders all requests.

A row that the API refuses is set aside with the status and the reason. So is one that lacks a field which the URL or
a header needs. A batch that fails is bisected until the invalid row is alone. A 403 or 5xx rejects a row only if other
rows do not get it. If all rows get it, or on 401 or a redirect that cannot be followed, no row is rejected and no
position advances: the error is retried if it is transient, and otherwise ends the run.`,
		Example: `http { url => "https://api.example.com/orders" http_method => "post" rate_limit => 100 }`,
		Ignored: append([]string{"codec", "workers"}, httpclient.Ignored...),
	}, newHTTP)
}

// httpFormat is how rows make a body. Each encoded row ends in the separator.
type httpFormat struct {
	contentType string
	batched     bool
	separator   string
	array       bool
}

var httpFormats = map[string]httpFormat{
	"json":       {contentType: "application/json"},
	"json_batch": {contentType: "application/json", batched: true, separator: ",", array: true},
	"ndjson":     {contentType: "application/x-ndjson", batched: true, separator: "\n"},
	"form":       {contentType: "application/x-www-form-urlencoded"},
	"message":    {contentType: "text/plain"},
}

type httpOutput struct {
	*httpclient.Client
	httpFormat
	target    *httpclient.Target
	method    string
	appendRow func(dst []byte, e *event.Event) []byte
	compress  bool
	maxRows   int
	maxBytes  int
	sender    *httpclient.Sender
	// prefix and suffix enclose the rows of a body.
	prefix, suffix string
	// resultRule and responses are nil unless their options are set.
	resultRule    *httpclient.ResultRule
	responses     *httpclient.ResponseLog
	responsesPath string
}

func newHTTP(env *plugin.Env, o httpOptions) (plugin.Output, error) {
	h := &httpOutput{
		httpFormat: httpFormats[o.Format], method: strings.ToUpper(o.Method),
		maxRows: 1, maxBytes: int(o.BatchBytes), responsesPath: o.Responses,
	}
	var errBatch, errClient, errTarget, errBody error
	if h.batched {
		h.maxRows = cmp.Or(o.BatchSize, env.BatchSize, 125)
	} else if o.BatchSize > 1 {
		errBatch = plugin.BadOption("batch_size", "the format %s sends one row in a request", o.Format).
			WithHint(`set format => "json_batch" or "ndjson"`)
	}
	if h.compress = o.Compress && h.method != http.MethodHead; h.compress {
		gzip, _ := event.ParseTemplate("gzip")
		o.Headers = append(o.Headers, httpclient.Headers{{Key: "Content-Encoding", Value: gzip}}...)
	}
	h.Client, errClient = httpclient.New(env, o.Options)
	h.target, errTarget = httpclient.NewTarget(o.URL, o.Headers, cmp.Or(o.ContentType, h.contentType))
	h.appendRow, errBody = httpRowEncoder(o, h.target.ContentType())
	if err := errors.Join(errBatch, errClient, errTarget, errBody, h.setEnvelope(o), h.setResultRule(o)); err != nil {
		return nil, err
	}
	h.Ignorable = o.IgnorableCodes
	if o.RetryableCodes != nil {
		h.Retryable = o.RetryableCodes
	}
	if !o.RetryFailed {
		h.Retry.Tries = 1
	}
	if !h.batched {
		h.ExpectSmall(h.target)
	}
	h.sender = h.newSender(o.InitialRejectLimit)
	return h, nil
}

func (h *httpOutput) setEnvelope(o httpOptions) error {
	if h.array {
		h.prefix, h.suffix = "[", "]"
	}
	if o.Wrap == "" {
		return nil
	}
	if o.Format != "json" && o.Format != "json_batch" {
		return plugin.BadOption("wrap", "wrap does not apply to the format %s", o.Format).WithHint(`set format => "json_batch" or "json"`)
	}
	h.prefix, h.suffix = "{"+string(event.AppendJSONString(nil, o.Wrap))+":"+h.prefix, h.suffix+"}"
	h.maxBytes -= len(h.prefix)
	return nil
}

func (h *httpOutput) setResultRule(o httpOptions) (err error) {
	if h.resultRule, err = httpclient.NewResultRule(o.RowErrors, o.RowSuccess, h.maxRows > 1); err == nil {
		return nil
	}
	if o.RowErrors == "" {
		return plugin.BadOption("row_success", "%v", err)
	}
	return plugin.BadOption("row_errors", "%v", err)
}

func (h *httpOutput) Open(context.Context) (err error) {
	if h.responsesPath == "" {
		return nil
	}
	if h.responses, err = httpclient.OpenResponseLog(h.responsesPath); err == nil {
		h.sender.OnReject = h.responses.RecordRejection
	}
	return err
}

func (h *httpOutput) Close() error {
	if h.responses == nil {
		return h.Client.Close()
	}
	return errors.Join(h.responses.Close(), h.Client.Close())
}

func (h *httpOutput) Traits() plugin.OutputTraits {
	return plugin.OutputTraits{BatchRows: h.maxRows, Parallel: h.Busy(h.ParallelTo(h.target))}
}

func (h *httpOutput) Encoder() plugin.Encoder {
	var route []byte
	return plugin.EncoderFunc(func(c *plugin.Chunk, e *event.Event) (err error) {
		if !h.target.Static() {
			if route, err = h.target.AppendRoute(route[:0], e); err != nil {
				return err
			}
			c.SetRoute(route)
		}
		c.Data = append(h.appendRow(c.Data, e), h.separator...)
		return nil
	})
}
