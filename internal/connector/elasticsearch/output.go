package elasticsearch

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"datastash/event"
	"datastash/internal/connector/httpclient"
	"datastash/plugin"
)

// Output is the elasticsearch output.
type Output struct {
	*cluster
	o   Options
	log *slog.Logger
	// family starts the default names of the index, template and alias.
	family   string
	stream   bool
	template map[string]any // the user's, if any

	sender     *httpclient.Sender
	bulkPath   string
	bulkHeader http.Header
	level      int

	// Open derives these from the server's version.
	server  server
	index   *event.Template
	docType *event.Template
}

// server is what a cluster says of itself.
type server struct {
	openSearch   bool
	major, minor int
}

// before reports whether the server is an Elasticsearch older than a version.
func (s server) before(major, minor int) bool {
	return !s.openSearch && s.major > 0 && cmp.Or(s.major-major, s.minor-minor) < 0
}

// New checks the options, without connecting.
func New(env *plugin.Env, o Options) (plugin.Output, error) {
	for _, t := range []**event.Template{&o.Index, &o.Action, &o.ID, &o.Type, &o.Routing, &o.Pipeline, &o.Version, &o.VersionType, &o.Upsert, &o.Script} {
		if *t != nil && (*t).String() == "" {
			*t = nil // as Logstash's own defaults are written
		}
	}
	out := &Output{o: o, log: env.Log, family: "logstash"}
	if env.ECS {
		out.family = "ecs-logstash"
	}
	var errCluster, errStream, errTemplate error
	out.cluster, errCluster = newCluster(env, o.ClusterOptions)
	out.stream, errStream = o.usesDataStream(env.ECS)
	out.template, errTemplate = o.readTemplate()
	if err := errors.Join(errCluster, errStream, errTemplate, o.DocumentOptions.check()); err != nil {
		return nil, err
	}
	out.bulkPath = httpclient.WithQuery(cmp.Or(o.BulkPath, "_bulk"), "filter_path", "errors,items.*.error,items.*.status")
	out.bulkHeader = out.header.Clone()
	out.bulkHeader.Set("Content-Type", "application/x-ndjson")
	if o.CompressionLevel != nil {
		out.level = *o.CompressionLevel
	} else if o.Compression == nil && !out.local() || o.Compression != nil && *o.Compression {
		out.level = 1
	}
	if out.level > 0 {
		out.bulkHeader.Set("Content-Encoding", "gzip")
	}
	out.sender = out.newSender()
	return out, nil
}

func (o Options) usesDataStream(ecs bool) (bool, error) {
	var forIndexes string
	switch {
	case o.Index != nil:
		forIndexes = "index"
	case o.Template != "":
		forIndexes = "template"
	case o.Action != nil && o.Action.String() != "create":
		forIndexes = "action"
	case o.ILM == "true" || o.RolloverAlias != "" || o.Policy != "":
		forIndexes = "index lifecycle management"
	}
	if o.DataStream == "true" && forIndexes != "" {
		return false, plugin.BadOption("data_stream", "a data stream cannot be used together with %s", forIndexes).
			WithHint("name the stream with data_stream_type, data_stream_dataset and data_stream_namespace")
	}
	return o.DataStream == "true" || o.DataStream == "auto" && ecs && forIndexes == "" && o.ID == nil && o.TemplateName == "", nil
}

func (o DocumentOptions) check() error {
	var problems []error
	if o.Action != nil && o.Action.Static() {
		if err := o.checkAction(o.Action.String()); err != nil {
			problems = append(problems, plugin.BadOption("action", "%v", err))
		}
	}
	if o.Upsert != nil && o.DocAsUpsert {
		problems = append(problems, plugin.BadOption("upsert", "give upsert or doc_as_upsert, not both"))
	}
	if o.VersionType != nil && strings.HasPrefix(o.VersionType.String(), "external") && o.Version == nil {
		problems = append(problems, plugin.BadOption("version_type", "external versioning needs the option version"))
	}
	if o.Index != nil && o.Index.Static() && o.Index.String()[0] != '<' && o.Index.String() != strings.ToLower(o.Index.String()) {
		problems = append(problems, plugin.BadOption("index", "an index's name must be in lower case"))
	}
	return errors.Join(problems...)
}

func (o DocumentOptions) checkAction(action string) error {
	switch action {
	case "index", "create":
		return nil
	case "update", "delete":
		if o.ID == nil {
			return fmt.Errorf("the action %s needs a document_id", action)
		}
		return nil
	}
	return fmt.Errorf("the action %q is not one of index, create, update and delete", action)
}

// Traits gives the size and number of requests.
func (out *Output) Traits() plugin.OutputTraits {
	return plugin.OutputTraits{BatchRows: out.o.BatchSize, Parallel: out.Busy(out.countParallel())}
}

// Open asks what the server is, and installs what the documents need.
func (out *Output) Open(ctx context.Context) error {
	if err := out.identify(ctx); err != nil {
		return err
	}
	if out.server.before(8, 0) {
		out.docType = out.o.Type
	}
	if out.server.before(7, 0) && out.docType == nil {
		out.docType, _ = event.ParseTemplate("doc")
	}
	if out.stream && out.server.before(7, 9) {
		if out.stream = false; out.o.DataStream == "true" {
			return errors.New("data streams need Elasticsearch 7.9 or later; set index instead of data_stream")
		}
	}
	if out.stream {
		return out.prepareStream(ctx)
	}
	return out.prepareIndex(ctx)
}

// identify takes a server that will not tell, for lack of a privilege or of
// such a page, for a recent one.
func (out *Output) identify(ctx context.Context) error {
	reply, err := out.call(ctx, http.MethodGet, "", nil, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented)
	if err != nil {
		return err
	}
	var root struct {
		Tagline string `json:"tagline"`
		Version struct {
			Number       string `json:"number"`
			Distribution string `json:"distribution"`
		} `json:"version"`
	}
	if json.Unmarshal(reply.Body, &root) == nil {
		out.server.openSearch = root.Version.Distribution == "opensearch" || strings.Contains(root.Tagline, "OpenSearch")
		fmt.Sscanf(root.Version.Number, "%d.%d", &out.server.major, &out.server.minor)
	}
	return nil
}
