// Package elasticsearch searches Elasticsearch and OpenSearch, and writes events to
// them through the bulk API.
//
// Each event has an id, the user's or one made from its position in its source,
// so a request can be repeated without doubling documents. Two writes to one
// id are never under way together, so a retry cannot reorder them.
package elasticsearch

import (
	"time"

	"datastash/event"
	"datastash/internal/config/options"
	"datastash/internal/connector/httpclient"
	"datastash/plugin"
)

// Options are those of the elasticsearch output.
type Options struct {
	ClusterOptions
	DocumentOptions
	StreamOptions
	SetupOptions
	BatchSize        int          `opt:"batch_size" alias:"flush_size" default:"1000" min:"1" doc:"Most documents in one request."`
	BatchBytes       options.Size `opt:"batch_bytes" alias:"target_bulk_bytes" default:"10MB" doc:"Most bytes in one request, before compression. A larger document goes alone."`
	BulkPath         string       `opt:"bulk_path" doc:"Whole path of the bulk API, if it is not _bulk under path."`
	CompressionLevel *int         `opt:"compression_level" min:"0" max:"9" doc:"gzip level of requests; 0 is none. By default 1, or 0 if all hosts are on this machine."`
	Compression      *bool        `opt:"http_compression" doc:"The former way to turn compression on or off."`
	AsideCodes       []int        `opt:"dlq_custom_codes" doc:"Statuses of a document that set it aside, although they would be retried or end the run."`
	AsideTypes       []string     `opt:"drop_error_types" doc:"The same for error types, such as index_closed_exception. Such a row is set aside, not dropped."`
}

// ClusterOptions say how to reach the cluster.
type ClusterOptions struct {
	Hosts        []string                    `opt:"hosts" alias:"host" doc:"Nodes, as names or URLs; by default 127.0.0.1. Requests take turns among those that answer."`
	Port         string                      `opt:"port" default:"9200" doc:"Port of the hosts that name none."`
	Protocol     string                      `opt:"protocol" enum:"http,https,node,transport" doc:"From old versions. HTTP is always used, so with node or transport the port is 9200."`
	Path         string                      `opt:"path" doc:"Path under which the cluster is served."`
	Parameters   plugin.Hash[string, string] `opt:"parameters" doc:"Query parameters for every request."`
	Headers      plugin.Hash[string, string] `opt:"custom_headers" doc:"Headers for every request."`
	CloudID      string                      `opt:"cloud_id" doc:"An Elastic Cloud deployment's id, instead of hosts."`
	CloudAuth    string                      `opt:"cloud_auth" doc:"Credentials as user:password."`
	APIKey       string                      `opt:"api_key" doc:"An API key, as id:key or already encoded."`
	AuthType     plugin.Hash[string, string] `opt:"auth_type" doc:"OpenSearch's way to give credentials: type (only basic), user and password."`
	Timeout      time.Duration               `opt:"timeout" default:"60" doc:"Longest time for one request."`
	RetryInitial time.Duration               `opt:"retry_initial_interval" default:"100ms" doc:"Wait before the first retry. It doubles each time."`
	RetryMax     time.Duration               `opt:"retry_max_interval" default:"30" doc:"Longest wait between retries."`
	httpclient.Connection
}

// DocumentOptions say what is done with each event.
type DocumentOptions struct {
	Index           *event.Template `opt:"index" doc:"Index or alias; by default logstash-%{+yyyy.MM.dd}, with ecs- before it in ECS mode."`
	Action          *event.Template `opt:"action" doc:"index, create, update or delete; by default index, or create for a data stream."`
	ID              *event.Template `opt:"document_id" doc:"The document's id."`
	StableIDs       bool            `opt:"stable_ids" default:"true" doc:"Without document_id, make an id from the row's place in its source. Turn it off only for an index that refuses ids, such as a time series."`
	Type            *event.Template `opt:"document_type" alias:"index_type" doc:"The mapping type, for Elasticsearch 6 and 7. Other servers are not sent one."`
	Routing         *event.Template `opt:"routing" doc:"The value that picks the shard."`
	Pipeline        *event.Template `opt:"pipeline" doc:"Ingest pipeline; by default the event's [@metadata][target_ingest_pipeline], if any."`
	Version         *event.Template `opt:"version" doc:"The document's version."`
	VersionType     *event.Template `opt:"version_type" doc:"How versions compare, such as external or external_gte."`
	DocAsUpsert     bool            `opt:"doc_as_upsert" doc:"For update: create a missing document from the event."`
	Upsert          *event.Template `opt:"upsert" doc:"For update: JSON from which to create a missing document."`
	RetryOnConflict int             `opt:"retry_on_conflict" default:"1" min:"0" doc:"For update: how often the server tries again after a conflict."`
	Script          *event.Template `opt:"script" doc:"For update: a script, which finds the event in params.event. A row is set aside if a placeholder here would insert more than a plain word or number."`
	ScriptType      string          `opt:"script_type" default:"inline" enum:"inline,indexed" doc:"indexed means that script is a stored script's id."`
	ScriptLang      string          `opt:"script_lang" default:"painless" doc:"The language of an inline script."`
	ScriptVar       string          `opt:"script_var_name" default:"event" doc:"The parameter that holds the event."`
	ScriptedUpsert  bool            `opt:"scripted_upsert" doc:"Run the script for a missing document too."`
}

// StreamOptions describe a data stream.
type StreamOptions struct {
	DataStream  string `opt:"data_stream" default:"auto" enum:"true,false,auto" doc:"Write to a data stream. auto does so in ECS mode, unless an option for indexes is set."`
	StreamType  string `opt:"data_stream_type" default:"logs" enum:"logs,metrics,synthetics,traces" doc:"First part of the stream's name."`
	Dataset     string `opt:"data_stream_dataset" default:"generic" doc:"Second part of the stream's name."`
	Namespace   string `opt:"data_stream_namespace" default:"default" doc:"Third part of the stream's name."`
	AutoRouting bool   `opt:"data_stream_auto_routing" default:"true" doc:"Let the event's [data_stream] fields override those parts."`
	SyncFields  bool   `opt:"data_stream_sync_fields" default:"true" doc:"Set the document's [data_stream] fields to the stream that it goes to."`
}

// SetupOptions say what is installed before the first document.
type SetupOptions struct {
	ManageTemplate    bool   `opt:"manage_template" default:"true" doc:"Install a template at the start, if it is absent."`
	Template          string `opt:"template" doc:"JSON file of the template. The built-in one is only installed for indexes that are named as the default is."`
	TemplateName      string `opt:"template_name" doc:"By default logstash, or ecs-logstash in ECS mode, or the rollover alias."`
	TemplateOverwrite bool   `opt:"template_overwrite" doc:"Replace a template of that name."`
	TemplateAPI       string `opt:"template_api" default:"auto" enum:"auto,legacy,composable" doc:"auto picks the API that the template is written for."`
	LegacyTemplate    *bool  `opt:"legacy_template" doc:"OpenSearch's way to set template_api."`
	ILM               string `opt:"ilm_enabled" default:"auto" enum:"true,false,auto" doc:"Write to a rollover alias, if one is given or index is not. auto does so if the server has index lifecycle management."`
	RolloverAlias     string `opt:"ilm_rollover_alias" doc:"By default logstash, or ecs-logstash in ECS mode."`
	RolloverPattern   string `opt:"ilm_pattern" default:"{now/d}-000001" doc:"End of the name of the alias's first index."`
	Policy            string `opt:"ilm_policy" doc:"An existing lifecycle policy. By default logstash-policy is created, which rolls over at 50 GB or 30 days."`
}
