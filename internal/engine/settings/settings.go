// Package settings gathers what Logstash takes from its flags, logstash.yml and
// pipelines.yml, and reads each pipeline's config.
package settings

import (
	"cmp"
	"path/filepath"
	"time"

	"datastash/internal/config/logstash"
	"datastash/internal/config/options"
	"datastash/internal/engine/pipeline"
	"datastash/plugin"
)

// Pipeline holds the settings that each pipeline may have for itself.
type Pipeline struct {
	ID        string `opt:"pipeline.id" default:"main" doc:"name the pipeline; its positions are kept under that name"`
	Path      string `opt:"path.config" doc:"run the config in a file, folder, glob or URL"`
	Text      string `opt:"config.string" doc:"run this config; stdin and stdout stand in for a missing input and output"`
	Workers   int    `opt:"pipeline.workers" min:"1" max:"1024" doc:"the number of workers (default: one for each core)"`
	BatchSize int    `opt:"pipeline.batch.size" default:"125" min:"1" doc:"the rows in a batch, for outputs that send batches"`
	ECS       string `opt:"pipeline.ecs_compatibility" default:"disabled" enum:"disabled,v1,v8" doc:"v8 gives fields the names of Logstash 8 and 9"`
	Escapes   bool   `opt:"config.support_escapes" doc:"read \\n, \\t and the like in a config's strings"`
	Redact    bool   `opt:"pipeline.redact_message" default:"true" doc:"redact removed and masked values in message and [event][original]; false keeps them, as Logstash does"`

	Rejects    string `opt:"rejects" doc:"the file for rows that are set aside (default: in the state folder)"`
	OnError    string `opt:"on-error" default:"reject" enum:"reject,keep,fail" doc:"a bad row is set aside (reject), passed on with a tag (keep) or stops the run (fail)"`
	DeadLetter bool   `opt:"dead_letter_queue.enable" doc:"set rows aside under path.dead_letter_queue, where a dead_letter_queue input looks for them"`
	DeadPath   string `opt:"path.dead_letter_queue" doc:"the folder for dead_letter_queue.enable (default: dead_letter_queue in the state folder)"`
	QueueDrain bool   `opt:"queue.drain" doc:"deliver all that is queued before stopping"`

	QueueType  string       `opt:"queue.type" default:"memory" enum:"memory,persisted" doc:"persisted puts what network inputs receive on the disk first"`
	QueueBytes options.Size `opt:"queue.max_bytes" default:"1024mb" doc:"the most that the queue holds"`
	QueuePath  string       `opt:"path.queue" doc:"the queue's folder (default: queue in the state folder)"`
}

// Process holds the settings of the whole process.
type Process struct {
	Test     bool          `opt:"config.test_and_exit" doc:"check the config, and run nothing"`
	Once     bool          `opt:"once" doc:"stop at the end of the files instead of following them"`
	Reload   bool          `opt:"config.reload.automatic" doc:"restart a pipeline when its config changes"`
	Interval time.Duration `opt:"config.reload.interval" default:"3s" doc:"how often to look for a changed config"`
	DataDir  string        `opt:"path.data" doc:"the folder for positions and rejects (default: $XDG_STATE_HOME/datastash)"`
	Name     string        `opt:"node.name" doc:"the name that monitoring reports (default: the host's)"`

	ListenerMemory options.Size `opt:"listener.max_memory" default:"128mb" doc:"the memory that all tcp, syslog, beats and http inputs share for large records"`

	LogLevel  string `opt:"log.level" default:"info" enum:"fatal,error,warn,info,debug,trace" doc:"fatal, error, warn, info, debug or trace"`
	LogFormat string `opt:"log.format" default:"plain" enum:"plain,json" doc:"plain or json"`
	LogDir    string `opt:"path.logs" doc:"also log to datastash.log in this folder"`

	API      *bool  `opt:"api.enabled" alias:"http.enabled" doc:"serve monitoring; giving its host or port does so too"`
	Host     string `opt:"api.http.host" alias:"http.host" doc:"the address for monitoring (default 127.0.0.1)"`
	Port     string `opt:"api.http.port" alias:"http.port" doc:"the port for monitoring, or a range (default 9600-9700)"`
	Auth     string `opt:"api.auth.type" default:"none" enum:"none,basic" doc:"basic makes monitoring ask for a user and password"`
	User     string `opt:"api.auth.basic.username" doc:"the user for api.auth.type basic"`
	Password string `opt:"api.auth.basic.password" doc:"the password for api.auth.type basic"`
}

// Monitored reports whether monitoring was asked for.
func (p Process) Monitored() bool {
	if p.API != nil {
		return *p.API
	}
	return p.Host != "" || p.Port != ""
}

// Plan returns the settings for a pipeline's plan, in the state folder dataDir.
func (p Pipeline) Plan(dataDir string, once bool) pipeline.Settings {
	s := pipeline.Settings{
		ID: p.ID, Workers: p.Workers, BatchSize: p.BatchSize, Once: once, ECS: p.ECS != "disabled",
		KeepRawText: !p.Redact, OnError: pipeline.OnError(p.OnError), Rejects: p.Rejects, DataDir: dataDir, Syntax: logstash.Settings{Escapes: p.Escapes},
		Queue: pipeline.Queue{Persisted: p.QueueType == "persisted", Dir: p.QueuePath, MaxBytes: int64(p.QueueBytes), Drain: p.QueueDrain},
	}
	if p.DeadLetter && p.Rejects == "" {
		s.Rejects = filepath.Join(cmp.Or(p.DeadPath, filepath.Join(dataDir, "dead_letter_queue")), p.ID, "rejects.jsonl")
	}
	return s
}

// known names the settings that are accepted to no effect, since they tune
// Logstash's internals, and those that are refused when true.
var known = plugin.Doc{
	Ignored: []string{
		"pipeline.batch.delay", "pipeline.ordered", "pipeline.unsafe_shutdown", "pipeline.java_execution", "pipeline.separate_logs",
		"pipeline.plugin_classloaders", "pipeline.buffer.type", "pipeline.output.workers", "pipeline.reloadable", "pipeline.system",
		"queue.page_capacity", "queue.max_events", "queue.compression", "queue.checkpoint.acks", "queue.checkpoint.writes",
		"queue.checkpoint.interval", "queue.checkpoint.retry", "dead_letter_queue.max_bytes", "dead_letter_queue.flush_interval",
		"dead_letter_queue.storage_policy", "dead_letter_queue.retain.age", "config.debug", "config.field_reference.escape_style",
		"allow_superuser", "api.environment", "metric.collect", "path.plugins", "log.format.json.fix_duplicate_message_fields",
	},
	Refused: map[string]string{
		"api.ssl.enabled":          "monitoring speaks plain HTTP; put a proxy in front of it",
		"xpack.management.enabled": "keep the pipelines in pipelines.yml",
	},
}

// unused are the starts of names that configure Elastic's own services.
var unused = []string{"xpack.", "monitoring.", "api.ssl.", "slowlog.", "cloud."}
