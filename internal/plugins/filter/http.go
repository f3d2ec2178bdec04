package filter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"datastash/event"
	"datastash/internal/base/retry"
	"datastash/internal/connector/httpclient"
	"datastash/plugin"
)

type httpOptions struct {
	URL           *event.Template                        `opt:"url,required" doc:"What to ask. Fields are escaped in the path and the query."`
	Verb          string                                 `opt:"verb" default:"GET" enum:"GET,HEAD,PATCH,DELETE,POST,PUT,get,head,patch,delete,post,put" doc:"The request's method."`
	Headers       httpclient.Headers                     `opt:"headers" doc:"Headers, with placeholders."`
	Query         plugin.Hash[string, []*event.Template] `opt:"query" doc:"Parameters to add to the URL, with placeholders."`
	Body          event.Value                            `opt:"body" doc:"Text, or a hash or array that is sent as JSON, with placeholders."`
	TypedBody     bool                                   `opt:"typed_body" doc:"In a body that is a hash or an array, a leaf that is one field reference keeps the field's type and nesting."`
	BodyFormat    string                                 `opt:"body_format" default:"text" enum:"text,json" doc:"With json, the body is declared as JSON, and a field between its quotes is escaped."`
	TargetBody    *event.Path                            `opt:"target_body" doc:"Where the answer goes, parsed if it is JSON: by default body. ECS mode has no default."`
	TargetHeaders *event.Path                            `opt:"target_headers" doc:"Where its headers go: by default headers, or in ECS mode [@metadata][filter][http][response][headers]."`
	RequestTags   []string                               `opt:"tag_on_request_failure" default:"_httprequestfailure" doc:"Tags for an event that got no 2xx answer."`
	JSONTags      []string                               `opt:"tag_on_json_failure" default:"_jsonparsefailure" doc:"Tags for an event whose answer claims to be JSON and is not."`
	httpclient.Options
}

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "http",
		Summary: "Adds a web service's answer to each event.",
		Details: `Requests run concurrently; the pool and rate limits hold for all workers together. A GET or HEAD that fails with
a transient status or a lost connection is tried three times. Other methods are repeated only if the server has not
processed them: after a 429, an HTTP/2 GOAWAY or a refused connection. An event that lacks a field
which the URL, the query or a header needs is tagged without a request. Set-Cookie is left out of the headers.`,
		Example: `http { url => "https://api.example.com/customers/%{id}" target_body => "customer" }`,
		Ignored: httpclient.Ignored,
	}, newHTTP)
}

// httpService is what the workers share.
type httpService struct {
	*httpclient.Client
	failureLog
}

type httpFilter struct {
	*httpService
	o      httpOptions
	target *httpclient.Target
	body   func(e *event.Event) []byte
}

type httpCall struct {
	request httpclient.Request
	reply   *httpclient.Response
	err     error
}

func newHTTP(env *plugin.Env, o httpOptions) (plugin.Filter, error) {
	if o.TargetBody == nil && env.ECS {
		return nil, plugin.BadOption("target_body", "http needs target_body in ECS mode").WithHint("name the field that is to hold the answer")
	}
	o.Verb = strings.ToUpper(o.Verb)
	o.TargetBody = cmp.Or(o.TargetBody, event.ParsePath("body"))
	o.TargetHeaders = cmp.Or(o.TargetHeaders, env.Field("headers", "[@metadata][filter][http][response][headers]"))
	f := &httpFilter{o: o}
	var errService, errTarget error
	f.httpService, errService = plugin.Shared(env, func() (*httpService, error) {
		client, err := httpclient.New(env, o.Options)
		if err != nil {
			return nil, err
		}
		client.LimitTries()
		return &httpService{Client: client, failureLog: failureLog{env: env}}, nil
	})
	contentType, errBody := f.prepareBody()
	f.target, errTarget = httpclient.NewTarget(o.URL, o.Headers, contentType)
	return f, errors.Join(errService, errTarget, errBody, o.TargetBody.Err(), o.TargetHeaders.Err())
}

func (f *httpFilter) prepareBody() (contentType string, err error) {
	if f.o.TypedBody && !f.o.Body.IsNested() {
		return "", plugin.BadOption("typed_body", "typed_body needs a body that is a hash or an array")
	}
	if f.o.Body.IsNull() {
		f.body = func(*event.Event) []byte { return nil }
		return "", nil
	}
	if kind := f.o.Body.Kind(); kind == event.KindObject || kind == event.KindArray {
		mode := httpclient.TypedLiterals
		if f.o.TypedBody {
			mode = httpclient.TypedFields
		}
		fill, err := httpclient.ParseMapping(f.o.Body, mode)
		f.body = func(e *event.Event) []byte { return fill(e).AppendJSON(nil) }
		return "application/json", err
	}
	text, err := event.ParseTemplate(f.o.Body.String())
	if f.o.BodyFormat == "text" {
		f.body = func(e *event.Event) []byte { return httpclient.AppendText(nil, text, e) }
		return "text/plain", err
	}
	f.body = func(e *event.Event) []byte {
		body, _ := httpclient.AppendJSON(nil, text, e)
		return body
	}
	return "application/json", err
}

func (f *httpFilter) Traits() plugin.FilterTraits {
	return plugin.FilterTraits{
		Effects: true, Parallel: f.Busy(f.ParallelTo(f.target)), Ordered: httpclient.Replaces(f.o.Verb),
		Handles: []*event.Path{f.o.TargetBody, f.o.TargetHeaders},
	}
}

func (f *httpFilter) Filter(b *event.Batch) {
	calls := make([]httpCall, len(b.Events))
	for i, e := range b.Events {
		calls[i].request, calls[i].err = f.request(e)
	}
	var resource func(int) string
	if httpclient.Replaces(f.o.Verb) {
		resource = func(i int) string { return calls[i].request.URL }
	}
	// A call keeps its own error, unless a stop signal ended its retries.
	err := httpclient.Each(f.env.RunContext(), len(calls), f.ParallelTo(f.target), resource, func(ctx context.Context, i int) error {
		call := &calls[i]
		if call.err == nil {
			call.reply, call.err = f.Send(ctx, &call.request)
		}
		if errors.Is(call.err, retry.ErrStopped) {
			return call.err
		}
		return nil
	})
	if err != nil {
		f.failRun(b, err)
		return
	}
	for i, e := range b.Events {
		err := calls[i].err
		if err == nil {
			err = f.absorb(e, calls[i].reply)
		}
		if err != nil {
			f.failEvent(e, f.o.RequestTags, err)
		}
	}
}

func (f *httpFilter) request(e *event.Event) (httpclient.Request, error) {
	route, err := f.target.AppendRoute(nil, e)
	if err != nil {
		return httpclient.Request{}, err
	}
	request := f.target.Request(f.o.Verb, string(route))
	for _, parameter := range f.o.Query {
		for _, t := range parameter.Value {
			value, missing := t.AppendEscaped(nil, e, nil)
			if missing != "" {
				return request, fmt.Errorf("the query needs %s, which is missing or empty", missing)
			}
			request.URL = httpclient.WithQuery(request.URL, parameter.Key, string(value))
		}
	}
	request.Body = f.body(e)
	return request, nil
}

func (f *httpFilter) absorb(e *event.Event, reply *httpclient.Response) error {
	if err := e.Set(f.o.TargetHeaders, reply.HeaderValue()); err != nil || f.o.Verb == http.MethodHead {
		return err
	}
	body, err := reply.Text()
	if err != nil {
		return err
	}
	text := string(body)
	if !utf8.ValidString(text) {
		return errors.New("the answer is not text")
	}
	value := event.String(strings.TrimSpace(text))
	if httpclient.IsJSON(reply.Header.Get("Content-Type")) && text != "" {
		if value, err = e.Batch().ParseJSON(text); err != nil {
			f.failEvent(e, f.o.JSONTags, fmt.Errorf("the answer is not JSON: %w", err))
			return nil
		}
	}
	return e.Set(f.o.TargetBody, value)
}
