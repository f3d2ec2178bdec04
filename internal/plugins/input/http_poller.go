package input

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"datastash/event"
	"datastash/internal/config/schedule"
	"datastash/internal/connector/httpclient"
	"datastash/internal/connector/paging"
	"datastash/plugin"
)

const pollerFailureTag = "_http_request_failure"

type pollerOptions struct {
	URLs            plugin.Hash[string, event.Value] `opt:"urls,required" doc:"For each name a URL, or a hash of url, method, headers, query, body, user and password."`
	Schedule        plugin.Hash[string, string]      `opt:"schedule" doc:"When to poll: one of cron, every, at and in, such as { every => \"1h\" }."`
	Interval        time.Duration                    `opt:"interval" doc:"The former way to write a schedule of the kind every."`
	Codec           *plugin.Codec                    `opt:"codec" default:"json" doc:"How an answer becomes events."`
	Target          *event.Path                      `opt:"target" doc:"Field to put the decoded data under, instead of the top level."`
	MetadataTarget  *event.Path                      `opt:"metadata_target" doc:"Where the request's name and the answer's status and headers go; by default @metadata."`
	Paginate        string                           `opt:"paginate" default:"none" doc:"How to find the next page: link, next:PATH, cursor:PATH:PARAMETER, page:PARAMETER, offset:PARAMETER or none. Each page with rows is decoded."`
	PaginateRecords string                           `opt:"paginate_records" doc:"The path of a page's rows, by which an empty page is known, if it has several arrays of objects."`
	httpclient.Options
}

func init() {
	plugin.RegisterInput(plugin.Doc{
		Name:    "http_poller",
		Summary: "Fetches URLs on a schedule.",
		Details: `A 2xx response is decoded, and an empty one gives one empty event. Any other response, or none, gives no event: the
error is logged, and a finite run fails. A GET or HEAD with a transient error is first tried three times. If the config
tests the tag _http_request_failure, each failure gives an event with that tag instead. Events never hold the request's
credentials, query or headers.

Polls never overlap. With --once each URL is fetched once, at once. No position is kept, so a crash can lose the answer
that was under way.`,
		Example: `http_poller { urls => { rates => "https://api.example.com/rates" } schedule => { every => "1h" } }`,
		Ignored: httpclient.Ignored,
	}, newPoller)
}

type poller struct {
	wrapping
	client   *httpclient.Client
	requests []pollerRequest
	schedule schedule.Schedule
	fields   pollerFields
	env      *plugin.Env
	paging   paging.Rule
	// records is the option paginate_records.
	records string
	// codec decodes answers; empty and failed each make one event of nothing.
	codec, empty, failed *plugin.Codec
}

func newPoller(env *plugin.Env, o pollerOptions) (plugin.Input, error) {
	p := &poller{
		fields: pollerFields{o.MetadataTarget, env.ECS, env.Hostname}, env: env, records: o.PaginateRecords,
	}
	// These wrappers cannot fail.
	p.codec = o.Codec
	if o.Target != nil {
		p.codec, _ = wrapper{Target: o.Target.String()}.around(o.Codec)
	}
	p.empty, _ = wrapper{Blank: true}.around(o.Codec)
	p.failed, _ = wrapper{Blank: true, Tag: pollerFailureTag}.around(o.Codec)
	p.fields.target = cmp.Or(p.fields.target, event.PathOf("@metadata"))
	var errClient, errSchedule error
	p.client, errClient = httpclient.New(env, o.Options)
	if p.schedule, errSchedule = o.when(env.Once); env.Once {
		p.schedule = schedule.Schedule{}
	}
	problems := []error{errClient, errSchedule}
	var errPaging error
	if p.paging, errPaging = paging.ParseRule(o.Paginate); errPaging != nil {
		problems = append(problems, plugin.BadOption("paginate", "paginate: %v", errPaging))
	} else if p.paging.IsDisabled() && p.records != "" {
		problems = append(problems, plugin.BadOption("paginate_records", "paginate_records needs paginate"))
	}
	if o.Target != nil && o.Codec.NewFilter != nil {
		problems = append(problems, plugin.BadOption("target", "target cannot be used with the %s codec", o.Codec.Name).WithHint("set it on the codec"))
	}
	for _, pair := range o.URLs {
		request, err := newPollerRequest(pair.Key, pair.Value)
		if err != nil {
			problems = append(problems, plugin.BadOption("urls", "%s: %v", pair.Key, err))
		}
		p.requests = append(p.requests, request)
	}
	return p, errors.Join(problems...)
}

func (o pollerOptions) when(once bool) (s schedule.Schedule, err error) {
	switch {
	case len(o.Schedule) == 1 && o.Interval == 0:
		s, err = schedule.Parse(o.Schedule[0].Key, o.Schedule[0].Value)
	case len(o.Schedule) == 0 && o.Interval > 0:
		s, err = schedule.Parse("every", o.Interval.String())
	case len(o.Schedule) > 0 || !once:
		err = errors.New("there must be exactly one of cron, every, at and in")
	}
	if err != nil {
		return s, plugin.BadOption("schedule", "schedule: %v", err).WithHint(`for example, schedule => { every => "5m" }`)
	}
	return s, nil
}

// decodeUnder returns a decoder that moves what it decodes under target.
func decodeUnder(codec *plugin.Codec, target *event.Path) func(*event.Batch, string) {
	return func(b *event.Batch, record string) {
		first := len(b.Events)
		codec.Decode(b, record)
		for _, e := range b.Events[first:] {
			data := b.NewObject(len(e.Fields))
			data.Fields, e.Fields = append(data.Fields, e.Fields...), e.Fields[:0]
			if err := e.Set(target, event.Hash(data)); err != nil {
				e.Reject(pollerFailureTag, err)
			}
		}
	}
}

func (p *poller) Traits() plugin.InputTraits {
	return plugin.InputTraits{Finite: p.schedule.Finite(), Volatile: true}
}

func (p *poller) Run(ctx context.Context, sink plugin.Sink) error {
	defer p.client.Close()
	emitsFailures := p.env.TestsTag(pollerFailureTag)
	p.client.LimitTries()
	if emitsFailures {
		p.client.Retry.Tries = 1
	}
	return p.schedule.Run(ctx, func() error {
		var failures []error
		for poll := range p.fetchPages(ctx, p.fetchAll(ctx)) {
			switch {
			case poll.reply == nil && poll.err == nil:
			case poll.err == nil || emitsFailures:
				if err := p.send(sink, poll); err != nil {
					return err
				}
			case p.schedule.Finite() && p.env.Finite():
				failures = append(failures, poll.err)
			default:
				p.env.Log.Warn(poll.err.Error())
			}
		}
		return errors.Join(failures...)
	})
}

// fetchAll requests each URL. The result of a request that ctx has ended is the zero value.
func (p *poller) fetchAll(ctx context.Context) []pollerResult {
	polls := make([]pollerResult, len(p.requests))
	_ = httpclient.Each(ctx, len(polls), p.client.Parallel(len(polls)), nil, func(ctx context.Context, i int) error {
		polls[i] = p.fetch(ctx, &p.requests[i], &p.requests[i].Request)
		return nil
	})
	return polls
}

// fetch makes request, which is for a page of entry.
func (p *poller) fetch(ctx context.Context, entry *pollerRequest, request *httpclient.Request) pollerResult {
	start := time.Now()
	reply, err := p.client.Send(ctx, request)
	if err != nil && ctx.Err() != nil {
		return pollerResult{}
	}
	return pollerResult{entry, reply, err, time.Since(start)}
}

func (p *poller) send(sink plugin.Sink, poll pollerResult) error {
	origin := &plugin.Source{Name: poll.shown, ID: plugin.NewID(), Fields: p.fields.of(poll)}
	blank := plugin.Block{Source: origin, Codec: p.empty, Data: []byte(" ")}
	switch {
	case poll.err != nil:
		p.env.Log.Warn(poll.err.Error())
		blank.Codec = p.failed
		return sink.Send(blank)
	case len(poll.reply.Body) == 0:
		return sink.Send(blank)
	}
	text := poll.reply.Body
	if p.codec.Charset == "" { // else the runner decodes
		var err error
		if text, err = poll.reply.Text(); err != nil {
			p.env.Log.Warn(fmt.Sprintf("%s: %v", poll.shown, err))
			text = poll.reply.Body
		}
	}
	if !p.codec.Lines {
		return sendBody(sink, origin, p.codec, text, nil)
	}
	// What was asked for is read as a file is, so a quoted cell may span lines.
	stream, err := sink.Stream(plugin.StreamConfig{Source: origin, Codec: p.codec, Table: true})
	if err != nil {
		return err
	}
	if _, err := stream.ReadFrom(bytes.NewReader(text)); err != nil {
		return err
	}
	return stream.Close(nil)
}
