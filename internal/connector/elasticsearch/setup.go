package elasticsearch

import (
	"bytes"
	"cmp"
	"context"
	jsonv1 "encoding/json"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"datastash/event"
	"datastash/internal/connector/httpclient"
	"datastash/internal/storage/charset"
	"datastash/plugin"
)

// hash is a JSON object of the server's own making.
type hash = map[string]any

const defaultPolicy = "logstash-policy"

func (o SetupOptions) readTemplate() (template hash, err error) {
	if o.Template == "" || !o.ManageTemplate {
		return nil, nil
	}
	text, err := charset.ReadFile(o.Template)
	if err == nil {
		err = jsonv1.Unmarshal([]byte(text), &template) // in which the last of a repeated key wins
	}
	if err != nil {
		return nil, plugin.BadOption("template", "cannot read the template: %v", err)
	}
	// Before Elasticsearch 6, the pattern had this name.
	if pattern, ok := template["template"].(string); ok {
		template["index_patterns"] = []string{pattern}
		delete(template, "template")
	}
	return template, nil
}

// prepareIndex picks the index, and installs its policy, template and alias.
func (out *Output) prepareIndex(ctx context.Context) error {
	alias, err := out.rolloverAlias(ctx)
	if err != nil {
		return err
	}
	if alias == "" {
		if out.index = out.o.Index; out.index == nil {
			out.index, _ = event.ParseTemplate(out.family + "-%{+yyyy.MM.dd}")
		}
		return out.installTemplate(ctx, "")
	}
	if out.index, err = event.ParseTemplate(alias); err != nil || !out.index.Static() {
		return errors.New("ilm_rollover_alias cannot hold a placeholder")
	}
	if err := out.installPolicy(ctx); err != nil {
		return err
	}
	if err := out.installTemplate(ctx, alias); err != nil {
		return err
	}
	return out.installAlias(ctx, alias)
}

// rolloverAlias returns the alias to write to, or nothing if there is none.
func (out *Output) rolloverAlias(ctx context.Context) (string, error) {
	o := out.o
	if o.ILM == "false" || o.Index != nil && o.RolloverAlias == "" {
		return "", nil
	}
	var info struct {
		Features struct {
			ILM struct {
				Available bool `json:"available"`
				Enabled   bool `json:"enabled"`
			} `json:"ilm"`
		} `json:"features"`
	}
	if !out.server.openSearch && (o.ILM == "true" || !out.server.before(7, 0)) {
		reply, err := out.call(ctx, http.MethodGet, "_xpack", nil)
		if err != nil && !isRejectedRequest(err) {
			return "", err
		} else if err == nil {
			_ = json.Unmarshal(reply.Body, &info) // any other page means no
		}
	}
	switch ilm := info.Features.ILM; {
	case ilm.Available && ilm.Enabled:
		return cmp.Or(o.RolloverAlias, out.family), nil
	case o.ILM == "true":
		return "", errors.New("ilm_enabled is true, but the server has no index lifecycle management; set it to false")
	case o.RolloverAlias != "":
		out.log.Warn("the server has no index lifecycle management, so ilm_rollover_alias is not used")
	}
	return "", nil
}

// isRejectedRequest reports whether the server is alive and turned a request down.
func isRejectedRequest(err error) bool {
	failure, ok := errors.AsType[*httpclient.Error](err)
	return ok && (failure.Status/100 == 4 || failure.Status == http.StatusNotImplemented)
}

func (out *Output) exists(ctx context.Context, method, path string) (bool, error) {
	reply, err := out.call(ctx, method, path, nil, http.StatusNotFound)
	return err == nil && reply.OK(), err
}

func (out *Output) put(ctx context.Context, path string, body hash, expected ...int) (*httpclient.Response, error) {
	text, err := json.Marshal(body, json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	return out.call(ctx, http.MethodPut, path, text, expected...)
}

// ensure puts body at path, unless something is there.
func (out *Output) ensure(ctx context.Context, path string, body hash) error {
	if !out.o.TemplateOverwrite {
		if there, err := out.exists(ctx, http.MethodHead, path); there || err != nil {
			return err
		}
	}
	_, err := out.put(ctx, path, body)
	return err
}

func (out *Output) installPolicy(ctx context.Context) error {
	name := cmp.Or(out.o.Policy, defaultPolicy)
	path := "_ilm/policy/" + url.PathEscape(name)
	if there, err := out.exists(ctx, http.MethodGet, path); there || err != nil {
		return err
	}
	if name != defaultPolicy {
		return fmt.Errorf("the server has no lifecycle policy %q; create it, or leave out ilm_policy", name)
	}
	rollover := hash{"rollover": hash{"max_size": "50gb", "max_age": "30d"}}
	_, err := out.put(ctx, path, hash{"policy": hash{"phases": hash{"hot": hash{"actions": rollover}}}})
	return err
}

func (out *Output) installAlias(ctx context.Context, alias string) error {
	if there, err := out.exists(ctx, http.MethodHead, "_alias/"+url.PathEscape(alias)); there || err != nil {
		return err
	}
	first := url.PathEscape("<" + alias + "-" + out.o.RolloverPattern + ">")
	reply, err := out.put(ctx, first, hash{"aliases": hash{alias: hash{"is_write_index": true}}}, http.StatusBadRequest)
	if err == nil && !reply.OK() && !bytes.Contains(reply.Body, []byte("resource_already_exists_exception")) {
		return fmt.Errorf("cannot create the rollover alias %s: %s", alias, reply.Body)
	}
	return err
}

func (out *Output) installTemplate(ctx context.Context, alias string) error {
	o, template := out.o, out.template
	builtIn := template == nil
	if !o.ManageTemplate || builtIn && alias == "" && !strings.HasPrefix(out.index.Prefix(), out.family+"-") {
		return nil
	}
	composable := out.composable()
	if builtIn {
		template = out.builtInTemplate(composable)
	}
	if alias != "" {
		template["index_patterns"] = []string{alias + "-*"}
		parent := template
		if composable {
			parent = child(template, "template")
		}
		settings := child(parent, "settings")
		settings["index.lifecycle.name"], settings["index.lifecycle.rollover_alias"] = cmp.Or(o.Policy, defaultPolicy), alias
	}
	path := "_template/"
	if composable {
		path = "_index_template/"
	}
	switch err := out.ensure(ctx, path+url.PathEscape(cmp.Or(o.TemplateName, alias, out.family)), template); {
	case builtIn && alias == "" && isRejectedRequest(err):
		out.log.Warn(fmt.Sprintf("going on without the built-in template: %v", err))
	case err != nil:
		return fmt.Errorf("cannot install the template: %w", err)
	}
	return nil
}

func (out *Output) composable() bool {
	switch {
	case out.o.TemplateAPI != "auto":
		return out.o.TemplateAPI == "composable"
	case out.o.LegacyTemplate != nil:
		return !*out.o.LegacyTemplate
	case out.template != nil:
		return out.template["template"] != nil || out.template["composed_of"] != nil || out.template["data_stream"] != nil
	}
	return !out.server.openSearch && !out.server.before(8, 0)
}

// builtInTemplate maps the fields whose type the server would guess wrongly.
func (out *Output) builtInTemplate(composable bool) hash {
	mappings := hash{"properties": hash{
		"@timestamp": hash{"type": "date"},
		"@version":   hash{"type": "keyword"},
		"geoip":      hash{"properties": hash{"ip": hash{"type": "ip"}, "location": hash{"type": "geo_point"}}},
	}}
	if out.server.before(7, 0) {
		mappings = hash{"_default_": mappings}
	}
	patterns := []string{out.family + "-*"}
	if composable {
		return hash{"index_patterns": patterns, "priority": 200, "template": hash{"mappings": mappings}}
	}
	return hash{"index_patterns": patterns, "mappings": mappings}
}

// prepareStream gives OpenSearch the template that Elasticsearch comes with.
// Without one it would make a plain index.
func (out *Output) prepareStream(ctx context.Context) error {
	if !out.server.openSearch || !out.o.ManageTemplate {
		return nil
	}
	name := out.o.StreamType + "-" + out.o.Dataset + "-" + out.o.Namespace
	// It has the lowest priority, so it is refused or outranked if the user has one.
	err := out.ensure(ctx, "_index_template/datastash-"+url.PathEscape(name), hash{"index_patterns": []string{name}, "data_stream": hash{}})
	if isRejectedRequest(err) {
		out.log.Debug(fmt.Sprintf("no template is installed for %s: %v", name, err))
		return nil
	}
	return err
}

// child returns the object under a key, adding it if need be.
func child(parent hash, key string) hash {
	if _, ok := parent[key].(hash); !ok {
		parent[key] = hash{}
	}
	return parent[key].(hash)
}
