package elasticsearch

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"datastash/internal/connector/httpclient"
	"datastash/plugin"
)

// restTime is how long a node that did not answer is passed over.
const restTime = 10 * time.Second

// perNode is how many requests one node gets at once. More only queue there.
const perNode = 4

// cluster sends requests to whichever node answers.
type cluster struct {
	*httpclient.Client
	nodes      []*node
	turn       atomic.Uint32
	header     http.Header
	parameters plugin.Hash[string, string]
}

type node struct {
	url *url.URL
	// failed is when it last gave no answer, in Unix nanoseconds.
	failed atomic.Int64
}

func newCluster(env *plugin.Env, o ClusterOptions) (*cluster, error) {
	c := &cluster{header: http.Header{"Content-Type": {"application/json"}}, parameters: o.Parameters}
	errNodes, errLogin := c.addNodes(o), c.login(&o)
	if o.User != "" && o.Password == "" { // as with password => "${PASSWORD:}" for a cluster without security
		env.Log.Warn("user is ignored, since password is empty")
		o.User = ""
	}
	settings := httpclient.Defaults()
	settings.Connection, settings.RequestTimeout, settings.SocketTimeout = o.Connection, o.Timeout, 0
	var errClient error
	if c.Client, errClient = httpclient.New(env, settings); errClient == nil {
		c.Retry.Initial, c.Retry.Max = o.RetryInitial, o.RetryMax
	}
	problems := []error{errNodes, errLogin, errClient}
	for _, h := range o.Headers {
		if err := httpclient.CheckHeader(h.Key, h.Value); err != nil {
			problems = append(problems, plugin.BadOption("custom_headers", "%v", err))
		}
		c.header.Set(h.Key, h.Value)
	}
	return c, errors.Join(problems...)
}

func (c *cluster) addNodes(o ClusterOptions) error {
	hosts, scheme := o.Hosts, "http://"
	if o.Enabled() || o.Protocol == "https" {
		scheme = "https://"
	}
	// Old versions spoke to 9300 or a range from there, where no HTTP is served.
	if o.Protocol == "node" || o.Protocol == "transport" || o.Protocol == "" && strings.HasPrefix(o.Port, "9300-") {
		o.Port = "9200"
	}
	if _, err := strconv.ParseUint(o.Port, 10, 16); err != nil {
		return plugin.BadOption("port", "port must be a number up to 65535")
	}
	switch {
	case o.CloudID != "" && len(hosts) > 0:
		return plugin.BadOption("cloud_id", "give cloud_id or hosts, not both")
	case o.CloudID != "":
		host, ok := cloudHost(o.CloudID)
		if !ok {
			return plugin.BadOption("cloud_id", "cloud_id is malformed").WithHint("copy it from the deployment's page")
		}
		hosts = []string{host}
	case len(hosts) == 0:
		hosts = []string{"127.0.0.1"}
	}
	for host := range strings.FieldsSeq(strings.Join(hosts, " ")) {
		if host = strings.TrimPrefix(host, "//"); !strings.Contains(host, "://") {
			host = scheme + host
		}
		u, err := httpclient.ParseURL(host)
		if err != nil {
			return plugin.BadOption("hosts", "%v", err).WithHint(`list nodes as ["one:9200", "https://two:9200"]`)
		}
		if o.Enabled() && u.Scheme == "http" {
			return plugin.BadOption("hosts", "TLS is turned on, but a host starts with http://").WithHint("write https://")
		}
		u.Host = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), o.Port))
		u.Path = strings.TrimSuffix("/"+strings.Trim(cmp.Or(o.Path, u.Path), "/"), "/")
		c.nodes = append(c.nodes, &node{url: u})
	}
	if c.nodes == nil {
		return plugin.BadOption("hosts", "hosts is empty")
	}
	return nil
}

// cloudHost reads label:base64(domain[:port]$cluster[:port]$...).
func cloudHost(id string) (string, bool) {
	text, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(id[strings.LastIndexByte(id, ':')+1:], "="))
	parts := strings.Split(string(text), "$")
	if err != nil || len(parts) < 2 {
		return "", false
	}
	domain, port, _ := strings.Cut(parts[0], ":")
	name, ownPort, _ := strings.Cut(parts[1], ":")
	return fmt.Sprintf("https://%s.%s:%s", name, domain, cmp.Or(ownPort, port, "443")), true
}

// login turns the ways to give credentials into a user and password or a header.
func (c *cluster) login(o *ClusterOptions) error {
	ways := slices.DeleteFunc([]string{o.User, o.CloudAuth, o.APIKey}, func(s string) bool { return s == "" })
	if len(ways) > 1 {
		return errors.New("give only one of user, cloud_auth and api_key")
	}
	for _, pair := range o.AuthType {
		switch {
		case pair.Key == "type" && pair.Value != "basic":
			return plugin.BadOption("auth_type", "only basic authentication is supported").WithHint("use a user and password, or a signing proxy")
		case pair.Key == "user":
			o.User = pair.Value
		case pair.Key == "password":
			o.Password = pair.Value
		}
	}
	if o.CloudAuth != "" {
		o.User, o.Password, _ = strings.Cut(o.CloudAuth, ":")
	}
	if key := o.APIKey; key != "" {
		if strings.Contains(key, ":") {
			key = base64.StdEncoding.EncodeToString([]byte(key))
		}
		c.header.Set("Authorization", "ApiKey "+key)
	}
	return nil
}

func (c *cluster) countParallel() int { return min(c.Parallel(len(c.nodes)), perNode*len(c.nodes)) }

// local reports whether all nodes are on this machine.
func (c *cluster) local() bool {
	return !slices.ContainsFunc(c.nodes, func(n *node) bool {
		return n.url.Hostname() != "localhost" && !net.ParseIP(n.url.Hostname()).IsLoopback()
	})
}

// selectNode returns the next node in turn that has not failed lately, or else just the next.
func (c *cluster) selectNode() *node {
	turn := int(c.turn.Add(1) % uint32(len(c.nodes)))
	for i := range c.nodes {
		if n := c.nodes[(turn+i)%len(c.nodes)]; time.Since(time.Unix(0, n.failed.Load())) > restTime {
			return n
		}
	}
	return c.nodes[turn]
}

// try makes a request to one node, and sets r.URL. A path that starts with a
// slash is not under the cluster's own. Statuses from 300 up are errors, marked
// for retrying, unless they are expected.
func (c *cluster) try(ctx context.Context, r *httpclient.Request, path string, expected ...int) (*httpclient.Response, error) {
	n := c.selectNode()
	base := *n.url
	if base.RawQuery = ""; strings.HasPrefix(path, "/") {
		base.Path = ""
	}
	r.URL = base.String() + "/" + strings.TrimPrefix(path, "/")
	for name, values := range n.url.Query() {
		r.URL = httpclient.WithQuery(r.URL, name, values[0])
	}
	for _, p := range c.parameters {
		r.URL = httpclient.WithQuery(r.URL, p.Key, p.Value)
	}
	reply, err := c.Try(ctx, r)
	if err != nil {
		n.failed.Store(time.Now().UnixNano())
	} else if reply.OK() || slices.Contains(expected, reply.Status) {
		return reply, nil
	}
	return nil, c.ClassifyResponse(r, reply, err)
}

// call is try with retries.
func (c *cluster) call(ctx context.Context, method, path string, body []byte, expected ...int) (reply *httpclient.Response, err error) {
	err = c.Retry.Do(ctx, func() (err error) {
		reply, err = c.try(ctx, &httpclient.Request{Method: method, Header: c.header, Body: body}, path, expected...)
		return err
	})
	return reply, err
}
