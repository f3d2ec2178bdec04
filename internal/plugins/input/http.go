package input

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"mime"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"datastash/event"
	"datastash/internal/base/quota"
	"datastash/internal/config/options"
	"datastash/internal/config/tlsconfig"
	"datastash/internal/connector/httpclient"
	"datastash/internal/connector/socket"
	"datastash/internal/engine/diskqueue"
	"datastash/plugin"
)

type httpOptions struct {
	Port         int                          `opt:"port" default:"8080" min:"0" max:"65535" doc:"The port to listen on. 0 picks a free one, which is logged."`
	Codec        *plugin.Codec                `opt:"codec" default:"plain" doc:"How a body becomes events, unless additional_codecs names its content type."`
	ByType       *plugin.Hash[string, string] `opt:"additional_codecs" doc:"Codecs by content type. Without it, application/json is json and application/x-ndjson is json_lines."`
	User         string                       `opt:"user" doc:"The name that requests must give, by basic authentication."`
	Password     string                       `opt:"password" doc:"The password that goes with it."`
	Status       int                          `opt:"response_code" default:"200" doc:"The status of success: 200, 201, 202 or 204."`
	Headers      plugin.Hash[string, string]  `opt:"response_headers" doc:"Headers for each answer. Content-Type is text/plain unless it is given here."`
	MaxBody      options.Size                 `opt:"max_content_length" default:"100 MiB" doc:"The largest body, before and after decompression. A larger one gets 413."`
	MaxPending   int64                        `opt:"max_pending_requests" default:"200" min:"1" doc:"Most requests under way. Further ones get 429."`
	Idle         time.Duration                `opt:"idle_timeout" default:"60" doc:"End a connection that is silent this long and waits for no answer. 0 sets no limit."`
	HostField    *event.Path                  `opt:"remote_host_target_field" doc:"The field for the sender's address. Without it: host, or [host][ip] under ECS."`
	HeadersField *event.Path                  `opt:"request_headers_target_field" doc:"The field for the request's headers. Without it: headers, or [@metadata][input][http][request][headers] under ECS."`
	socket.Options
	tlsconfig.Server
}

func init() {
	plugin.RegisterInput(plugin.Doc{
		Name:    "http",
		Summary: "Takes the bodies of HTTP requests, with any method and path.",
		Details: "A request is answered once its rows are delivered or set aside, or with `queue.type: persisted` once they are on disk. " +
			"So a crash loses no request that got `response_code`; a sender should repeat any other. Bodies may be compressed with gzip or deflate.\n\n" +
			"Headers and query parameters that hold credentials, such as `Authorization`, `Cookie` and `X-Api-Key`, are left out of events.",
		Example: `http { port => 8080 user => "shop" password => "${SHOP_PASSWORD:secret}" }`,
		Ignored: []string{"threads", "ssl_handshake_timeout"},
	}, newHTTP)
}

type httpInput struct {
	env *plugin.Env
	httpOptions
	secure   *tls.Config
	codecs   map[string]*plugin.Codec
	fields   httpFields
	listener *socket.Listener
	// pending counts the requests under way, and memory holds their bodies.
	pending quota.Quota
	memory  *quota.Account
}

func newHTTP(env *plugin.Env, o httpOptions) (plugin.Input, error) {
	secure, err := o.Server.Config()
	in := &httpInput{env: env, httpOptions: o, secure: secure, codecs: map[string]*plugin.Codec{}, fields: newHTTPFields(env, o)}
	in.pending.Limit = o.MaxPending
	in.memory = quota.ListenerBudget.NewAccount()
	problems := []error{err}
	if o.ByType == nil {
		o.ByType = &plugin.Hash[string, string]{{Key: "application/json", Value: "json"}, {Key: "application/x-ndjson", Value: "json_lines"}}
	}
	for _, pair := range *o.ByType {
		if pair.Value == o.Codec.Name {
			continue // the input's own has its options, such as target
		}
		if in.codecs[strings.ToLower(pair.Key)], err = env.NewCodec(pair.Value); err != nil {
			problems = append(problems, plugin.BadOption("additional_codecs", "%q is no codec that reads without options", pair.Value))
		}
	}
	for _, header := range o.Headers {
		if err := httpclient.CheckHeader(header.Key, header.Value); err != nil {
			problems = append(problems, plugin.BadOption("response_headers", "%v", err))
		}
	}
	if (o.User == "") != (o.Password == "") {
		problems = append(problems, plugin.BadOption("user", "user and password go together").WithHint("set both, or neither"))
	}
	if o.Status < 200 || o.Status > 204 || o.Status == 203 {
		problems = append(problems, plugin.BadOption("response_code", "response_code must be 200, 201, 202 or 204"))
	}
	return in, errors.Join(problems...)
}

func (in *httpInput) Traits() plugin.InputTraits { return plugin.InputTraits{Volatile: true} }

func (in *httpInput) Open(ctx context.Context) (err error) {
	in.listener, err = socket.Open(ctx, socket.Config{Options: in.Options, Name: in.env.ID, Port: in.Port, Log: in.env.Log})
	return err
}

func (in *httpInput) Close() error { return in.listener.Close() }

func (in *httpInput) Run(ctx context.Context, sink plugin.Sink) error {
	server := &http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { in.answer(w, in.take(ctx, sink, w, r)) }),
		ReadHeaderTimeout: min(cmp.Or(in.Idle, socket.HandshakeTime), socket.HandshakeTime), IdleTimeout: in.Idle, MaxHeaderBytes: 64 << 10,
		ErrorLog: log.New(httpWarner{in.listener}, "", 0),
	}
	var listener net.Listener = in.listener
	if in.secure != nil {
		listener = tls.NewListener(listener, in.secure)
	}
	shutDown := sync.OnceValue(func() error { return server.Shutdown(context.WithoutCancel(ctx)) })
	defer context.AfterFunc(ctx, func() { _ = shutDown() })()
	if err := server.Serve(listener); err != http.ErrServerClosed {
		return errors.Join(err, shutDown())
	}
	return shutDown()
}

type httpWarner struct{ listener *socket.Listener }

func (w httpWarner) Write(p []byte) (int, error) {
	w.listener.Warn(strings.TrimSpace(string(p)))
	return len(p), nil
}

// httpRefusal is why a request was not taken.
type httpRefusal struct {
	status int
	reason string
}

func (r *httpRefusal) Error() string { return r.reason }

var (
	errHTTPBusy     = &httpRefusal{http.StatusTooManyRequests, "busy; send the request again"}
	errHTTPStopping = &httpRefusal{http.StatusServiceUnavailable, "not delivered, as the pipeline is stopping; send the request again"}
	errHTTPDiskFull = &httpRefusal{http.StatusServiceUnavailable, "not queued, as the disk is full; send the request again"}
)

func (in *httpInput) answer(w http.ResponseWriter, err error) {
	w.Header().Set("Content-Type", "text/plain")
	for _, header := range in.Headers {
		w.Header().Set(header.Key, header.Value)
	}
	if err == nil {
		w.WriteHeader(in.Status)
		_, _ = io.WriteString(w, "ok") // a sender that is gone sends again
		return
	}
	refusal, ok := errors.AsType[*httpRefusal](err)
	if !ok {
		refusal = &httpRefusal{http.StatusBadRequest, err.Error()}
	}
	switch refusal.status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Basic realm="datastash"`)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	default:
		in.listener.Warn(fmt.Sprintf("a request got %d: %s", refusal.status, refusal.reason))
	}
	w.Header().Set("Connection", "close") // so the rest of the body is not waited for
	http.Error(w, refusal.reason, refusal.status)
}

// take returns once a request's rows are safe.
func (in *httpInput) take(ctx context.Context, sink plugin.Sink, w http.ResponseWriter, r *http.Request) error {
	body := &httpBody{input: in, ctx: ctx, control: http.NewResponseController(w), raw: r.Body}
	body.lease = in.memory.NewLease(body, func() { body.setDeadline(time.Now(), true) })
	defer body.release()
	if in.User != "" && !httpclient.HasBasicAuth(r, in.User, in.Password) {
		return &httpRefusal{http.StatusUnauthorized, "the user or password is wrong"}
	}
	place := in.pending.Share()
	defer place.Release()
	if place.Take(1) != nil {
		return errHTTPBusy
	}
	kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // without one, codec applies
	codec, limit := cmp.Or(in.codecs[kind], in.Codec), int64(in.MaxBody)
	if !codec.Lines {
		limit = min(limit, plugin.MaxRecord)
	}
	chunks, size, err := body.readChunks(r, limit)
	if err != nil {
		return err
	}
	source := &plugin.Source{Name: "http " + r.RemoteAddr, ID: plugin.NewID(), Fields: in.fields.of(r, kind, int(size))}
	outcome := make(chan plugin.Outcome, 1)
	err = sendChunks(diskqueue.BeginRequest(sink), source, codec, chunks, func(o plugin.Outcome) { outcome <- o })
	if err != nil && ctx.Err() == nil {
		return err
	}
	body.lease.Release() // the sink has copied the body
	if err == nil {
		err = (<-outcome).Err
	}
	if errors.Is(err, diskqueue.ErrDiskFull) {
		return errHTTPDiskFull
	} else if err != nil {
		return errHTTPStopping
	}
	return nil
}
