package input

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"datastash/event"
	"datastash/internal/base/mem"
	"datastash/internal/base/retry"
	"datastash/internal/config/tlsconfig"
	"datastash/internal/connector/httpclient"
	"datastash/internal/storage"
	"datastash/internal/transform/pycompat"
	"datastash/plugin"
	"datastash/plugin/role"
)

type httpOptions struct {
	URL        pycompat.Template                `opt:"url,required" doc:"What to request. It may hold the placeholders of params."`
	Method     string                           `opt:"method" default:"get" enum:"get,post,put,patch,delete,head,GET,POST,PUT,PATCH,DELETE,HEAD" doc:"The request's method."`
	Headers    plugin.Hash[string, event.Value] `opt:"headers" doc:"Headers to send."`
	Body       event.Value                      `opt:"body" doc:"Text to send, or a mapping or list to send as JSON. It may hold the placeholders of params."`
	Timeout    time.Duration                    `opt:"timeout_sec" default:"60" doc:"Longest time for a request and its answer."`
	Ignore     []int                            `opt:"ignore_status_codes" doc:"Statuses that give no payload and are no error."`
	Retries    int                              `opt:"retries" default:"3" min:"0" doc:"How often a request is repeated after a status of 400 or more."`
	MaxBackoff time.Duration                    `opt:"max_backoff_sec" default:"60" doc:"Longest wait before a retry."`
	RateLimit  float64                          `opt:"rate_limit" min:"0" doc:"Most requests in a second. By default there is no limit."`
	declared
	tlsconfig.Client
}

func init() {
	role.RegisterInput(plugin.Doc{Name: "http", Summary: "Makes one request for each set of parameters."}, newHTTP)
}

type httpInput struct {
	httpOptions
	client  *httpclient.Client
	header  http.Header
	body    bodyWriter
	retrier *retry.Retrier
}

func newHTTP(env *plugin.Env, o httpOptions) (role.Input, error) {
	in := &httpInput{httpOptions: o, header: http.Header{"User-Agent": {"batchout.HttpInput"}, "Accept": {"*/*"}}}
	in.retrier = &retry.Retrier{Log: env.Log, Tries: o.Retries + 1, Delay: func(failureCount int) time.Duration {
		return min(time.Duration(failureCount*failureCount)*time.Second, o.MaxBackoff)
	}}
	if err := o.check("url", o.URL); err != nil {
		return nil, err
	}
	if _, err := httpclient.ParseURL(strings.Join(o.URL.Text, "1")); err != nil && (o.URL.Text[0] != "" || len(o.URL.Fields) == 0) {
		return nil, plugin.BadOption("url", "%v", err)
	}
	for _, h := range o.Headers {
		if err := httpclient.CheckHeader(h.Key, pycompat.Str(h.Value)); err != nil {
			return nil, plugin.BadOption("headers", "%v", err)
		}
		in.header.Set(h.Key, pycompat.Str(h.Value))
	}
	if !o.Body.IsNull() {
		if strings.EqualFold(o.Method, "head") {
			return nil, plugin.BadOption("body", "a head request has no body").WithHint("set method: post")
		}
		in.body = newBodyWriter(o.Body, o.names(), in.header)
	}
	settings := httpclient.Defaults()
	settings.Client, settings.RateLimit, settings.Cookies = o.Client, o.RateLimit, false
	settings.RequestTimeout, settings.ConnectTimeout, settings.SocketTimeout = o.Timeout, o.Timeout, 0
	settings.PoolMax, settings.PoolMaxPerRoute = maxRequests, maxRequests
	var err error
	in.client, err = httpclient.New(nil, settings)
	return in, err
}

// maxRequests is high, because the reader's threads are the limit.
const maxRequests = 1024

func (in *httpInput) Close() error { return in.client.Close() }

func (in *httpInput) Read(ctx context.Context, params role.Params, emit func(role.Payload) error) error {
	values, ok := in.values(params)
	if !ok {
		return nil
	}
	address, rejection := in.address(values)
	parsed, err := httpclient.ParseURL(address)
	if rejection != nil || err != nil {
		return emit(role.Payload{Source: "an http request", Data: in.describe(params), Err: errors.Join(rejection, err)})
	}
	request := &httpclient.Request{Method: strings.ToUpper(in.Method), URL: address, Header: in.header}
	if in.body != nil {
		if request.Body, err = in.body(values); err != nil {
			return err
		}
	}
	reply, err := in.send(ctx, request)
	if err != nil || slices.Contains(in.Ignore, reply.Status) || len(reply.Body) == 0 {
		return err
	}
	return emit(role.Payload{Data: mem.String(reply.Body), Source: storage.DisplayURL(parsed), Line: 1})
}

// send retries only statuses of 400 or more.
func (in *httpInput) send(ctx context.Context, request *httpclient.Request) (reply *httpclient.Response, err error) {
	err = in.retrier.Do(ctx, func() (err error) {
		reply, err = in.client.Try(ctx, request)
		switch {
		case err != nil || reply.OK() || slices.Contains(in.Ignore, reply.Status):
			return retry.Permanent(err)
		case reply.Status < 400:
			return retry.Permanent(in.client.NewStatusError(request, reply))
		}
		return in.client.NewStatusError(request, reply)
	})
	return reply, err
}

// address fills in the URL. A placeholder that starts it supplies it as it is;
// any other cannot change the URL's structure, except to add slashes.
func (in *httpInput) address(values role.Params) (address string, rejection error) {
	address, err := in.URL.Fill(values, func(field int, text string) string {
		before := strings.Join(in.URL.Text[:field+1], "x")
		_, authority, _ := strings.Cut(before, "://")
		escaped := string(httpclient.AppendEscaped(nil, text))
		switch {
		case before == "":
			return text
		case in.URL.Text[0] != "" && !strings.ContainsAny(authority, "/?"):
			return strings.ReplaceAll(escaped, "%3A", ":")
		case !strings.Contains(before, "?") && slices.Contains(strings.Split(text, "/"), ".."):
			rejection = errors.New("a parameter leads out of the URL's path, so nothing was requested")
		}
		return strings.ReplaceAll(escaped, "%2F", "/")
	})
	return address, errors.Join(rejection, err)
}
