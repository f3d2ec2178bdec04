package httpclient

import (
	"cmp"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"datastash/event"
	"datastash/internal/base/retry"
	"datastash/internal/config/tlsconfig"
	"datastash/plugin"
)

// Connection holds the options of every plugin that speaks HTTP.
type Connection struct {
	User            string        `opt:"user" doc:"User for basic authentication, which is sent without waiting for a challenge."`
	Password        string        `opt:"password" doc:"Password for basic authentication."`
	Proxy           event.Value   `opt:"proxy" doc:"A proxy's URL, or a hash of host, port, scheme, user and password. By default HTTP_PROXY, HTTPS_PROXY and NO_PROXY apply."`
	PoolMax         int           `opt:"pool_max" default:"50" min:"1" doc:"Most requests under way at once."`
	PoolMaxPerRoute int           `opt:"pool_max_per_route" default:"25" min:"1" doc:"Most requests under way at once to one host."`
	RateLimit       float64       `opt:"rate_limit" min:"0" doc:"Most requests in a second, retries included. By default there is no limit."`
	ConnectTimeout  time.Duration `opt:"connect_timeout" default:"10" doc:"Longest wait for a connection."`
	tlsconfig.Client
	retry.Options
}

// Options configure a Client. Plugins embed them; other callers start from Defaults.
type Options struct {
	Connection
	OAuth2
	SocketTimeout    time.Duration `opt:"socket_timeout" default:"10" doc:"Longest silence in the course of a request; 0 is no limit."`
	RequestTimeout   time.Duration `opt:"request_timeout" default:"60" doc:"Longest time for one request and its answer; 0 is no limit."`
	Keepalive        bool          `opt:"keepalive" default:"true" doc:"Use a connection for more than one request."`
	Cookies          bool          `opt:"cookies" default:"true" doc:"Send back the cookies that the server sets."`
	FollowRedirects  bool          `opt:"follow_redirects" default:"true" doc:"Follow up to 10 redirects. Credentials and headers stay with the first host, and a body is never left out."`
	AutomaticRetries int           `opt:"automatic_retries" default:"1" min:"0" doc:"How often a request whose connection broke is repeated at once, if that is safe."`
	RetryAnyMethod   bool          `opt:"retry_non_idempotent" doc:"Let automatic_retries repeat a POST or PATCH that has no Idempotency-Key."`
}

// Ignored are the options that only tune Logstash's HTTP client, for Doc.Ignored.
var Ignored = []string{"validate_after_inactivity"}

// Defaults returns the options of a plugin that sets none.
func Defaults() Options {
	return Options{
		PoolMax: 50, PoolMaxPerRoute: 25, ConnectTimeout: 10 * time.Second,
		SocketTimeout: 10 * time.Second, RequestTimeout: time.Minute,
		Keepalive: true, Cookies: true, FollowRedirects: true, AutomaticRetries: 1,
	}
}

func (o Connection) proxy() (func(*http.Request) (*url.URL, error), error) {
	if o.Proxy.IsNull() {
		return http.ProxyFromEnvironment, nil
	}
	part := func(name string) string {
		hash := event.Object{Fields: o.Proxy.Fields()}
		return hash.GetAt(0, event.KeyOf(name)).String()
	}
	address, isText := o.Proxy.Str()
	if isText && address == "" {
		return nil, nil
	}
	if address = cmp.Or(address, part("url"), part("host")); part("port") != "" {
		address = net.JoinHostPort(address, part("port"))
	}
	if !strings.Contains(address, "://") {
		address = cmp.Or(part("scheme"), "http") + "://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" {
		return nil, plugin.BadOption("proxy", "proxy names no host").WithHint(`write a URL such as "http://proxy.example.com:3128"`)
	}
	if user := cmp.Or(part("user"), part("username")); user != "" {
		u.User = url.UserPassword(user, cmp.Or(part("password"), part("pass")))
	}
	return http.ProxyURL(u), nil
}
