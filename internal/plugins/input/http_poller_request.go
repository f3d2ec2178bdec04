package input

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"datastash/event"
	"datastash/internal/connector/httpclient"
	"datastash/internal/storage"
	"datastash/plugin"
)

// pollerRequest is one entry of urls.
type pollerRequest struct {
	httpclient.Request
	name string
	// shown is the URL without secrets.
	shown string
}

func newPollerRequest(name string, spec event.Value) (pollerRequest, error) {
	r := pollerRequest{name: name, Method: http.MethodGet, Header: http.Header{}}
	var user, password string
	var query []event.Field
	if spec.Object() == nil {
		r.URL = spec.String()
	}
	for entries := spec.Fields(); len(entries) > 0; entries = entries[1:] {
		switch key, v := entries[0].Key.String(), entries[0].Value; key {
		case "url":
			r.URL = v.String()
		case "method":
			r.Method = strings.ToUpper(v.String())
		case "body":
			r.Body = v.AppendText(nil)
		case "user", "username":
			user = v.String()
		case "password", "pass":
			password = v.String()
		case "auth":
			entries = append(entries[:len(entries):len(entries)], v.Fields()...)
		case "eager": // credentials are always sent at once
		case "query", "params":
			query = append(query, v.Fields()...)
		case "headers":
			for _, h := range v.Fields() {
				if err := httpclient.CheckHeader(h.Key.String(), h.Value.String()); err != nil {
					return r, err
				}
				r.Header.Set(h.Key.String(), h.Value.String())
			}
		default:
			return r, fmt.Errorf("%q is not one of url, method, headers, query, body, user and password", key)
		}
	}
	u, err := httpclient.ParseURL(r.URL)
	if err != nil {
		return r, err
	}
	r.shown = storage.DisplayURL(u)
	for _, parameter := range query {
		r.URL = httpclient.WithQuery(r.URL, parameter.Key.String(), parameter.Value.String())
	}
	if cmp.Or(user, password) != "" {
		r.Header.Set("Authorization", httpclient.BasicAuth(user, password))
	}
	return r, nil
}

// pollerResult is a request and what came of it.
type pollerResult struct {
	*pollerRequest
	reply *httpclient.Response
	err   error
	took  time.Duration
}

// pollerFields describes a poll in its events.
type pollerFields struct {
	target   *event.Path
	ecs      bool
	hostname string
}

func (f pollerFields) of(poll pollerResult) (fields []plugin.SourceField) {
	// add takes a field's legacy and ECS names, of which either may be empty.
	add := func(parent *event.Path, legacy, ecs string, v event.Value) {
		if f.ecs {
			legacy = ecs
		}
		if legacy != "" {
			fields = append(fields, plugin.SourceField{Path: event.ParsePath(legacy).Under(parent), Value: v})
		}
	}
	const under = "[input][http_poller]"
	name, address, method := event.String(poll.name), event.String(poll.shown), event.String(strings.ToLower(poll.Method))
	seconds, nanoseconds := event.Float(poll.took.Seconds()), event.Int(poll.took.Nanoseconds())
	add(f.target, "name", under+"[request][name]", name)
	add(f.target, "host", under+"[request][host][hostname]", event.String(f.hostname))
	add(f.target, "[request][url]", under+"[request][original][url]", address)
	add(f.target, "[request][method]", under+"[request][original][method]", method)
	add(f.target, "runtime_seconds", "", seconds)
	add(f.target, "", under+"[response][elapsed_time_ns]", nanoseconds)
	if poll.reply != nil {
		add(f.target, "code", under+"[response][status_code]", event.Int(int64(poll.reply.Status)))
		add(f.target, "response_message", under+"[response][status_message]", event.String(http.StatusText(poll.reply.Status)))
		add(f.target, "response_headers", under+"[response][headers]", poll.reply.HeaderValue())
	}
	if poll.err == nil {
		return fields
	}
	add(nil, "[http_request_failure][name]", "", name)
	add(nil, "[http_request_failure][request][url]", "[url][full]", address)
	add(nil, "[http_request_failure][request][method]", "[http][request][method]", method)
	add(nil, "[http_request_failure][error]", "[error][message]", event.String(poll.err.Error()))
	add(nil, "[http_request_failure][runtime_seconds]", "", seconds)
	add(nil, "", "[event][duration]", nanoseconds)
	return fields
}
