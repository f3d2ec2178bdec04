package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"datastash/internal/command/importer"
	"datastash/internal/command/nqm"
	"datastash/internal/engine/pipeline"
	"datastash/internal/storage"
)

// nqmFlags is the part of import's command line that runs an nqm config.
type nqmFlags struct {
	config string
	// overrides replace the config's values, by key.
	overrides map[string]string
}

func (n *nqmFlags) register(cmd *cobra.Command) {
	n.overrides = map[string]string{}
	flags := cmd.Flags()
	flags.StringVar(&n.config, "config", "", "run the nqm importer's config in `FILE`; the flags marked nqm replace its values")
	for key, usage := range map[string]string{
		"commandHost":   "the hub's `URL`",
		"credentials":   "the hub's `tokenId:secret`",
		"sourceFile":    "the source's `path` or URL",
		"targetDataset": "the dataset's `id`",
		"datasetName":   "the `name` of a dataset that is created",
		"primaryKey":    "the key's `fields`, with commas between",
		"startLine":     "skip `N` records",
		"endLine":       "stop after record `N`",
	} {
		flags.Func(key, "nqm: "+usage, func(value string) error {
			n.overrides[key] = value
			return nil
		})
	}
	flags.Bool("inferSchema", false, "nqm: infer the schema if the config has none, as is done anyway")
}

// claim reports whether the import is a config's, and takes the arguments if so.
func (n *nqmFlags) claim(args []string, to string) (bool, error) {
	if n.config == "" && len(args) > 0 {
		extension := strings.ToLower(path.Ext(storage.Base(args[0])))
		if slices.Contains([]string{".js", ".cjs", ".mjs"}, extension) || extension == ".json" && to == "" && len(args) == 1 {
			n.config, args = args[0], args[1:]
		}
	}
	_, hasSource := n.overrides["sourceFile"]
	switch {
	case n.config == "" && len(n.overrides) == 0:
		return false, nil
	case len(args) > 1, len(args) == 1 && hasSource:
		return true, usagef("an nqm config takes one source")
	case len(args) == 1:
		n.overrides["sourceFile"] = args[0]
	}
	return true, nil
}

// checkConfigFlags refuses the flags that would have no effect on a config.
func (f *importFlags) checkConfigFlags(cmd *cobra.Command) (err error) {
	always := strings.Fields("config to inferSchema delimiter encoding rejects on-error path.data pipeline.workers")
	withTo := strings.Fields("table key mode max-errors on-drift progress-schema again audit force compression keep-formulas type rename drop date-format null dry-run json " + sendFlagNames)
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		switch _, overrides := f.nqm.overrides[flag.Name]; {
		case overrides, slices.Contains(always, flag.Name):
		case !slices.Contains(withTo, flag.Name):
			err = fmt.Errorf("--%s does not go with an nqm config", flag.Name)
		case f.destination.To == "":
			err = fmt.Errorf("--%s needs --to; the config says what its hub gets", flag.Name)
		}
	})
	if f.settings.OnError == pipeline.Keep {
		return errors.New("--on-error keep is for pipelines: a damaged row has no fields to go in")
	}
	if f.destination.To == "" {
		return err
	}
	return cmp.Or(err, f.columns.check(), f.options.Check(), f.destination.Check())
}

func (f *importFlags) runConfig(cmd *cobra.Command) error {
	if err := f.checkConfigFlags(cmd); err != nil {
		return usageError{err}
	}
	if err := f.checkNotExists(); err != nil {
		return err
	}
	for key, value := range map[string]string{"delimiter": f.options.Delimiter, "encoding": f.options.Encoding} {
		if value != "" {
			f.nqm.overrides[key] = value
		}
	}
	ctx := untilSignal(cmd.Context())
	job, err := f.openConfig(ctx)
	if err != nil {
		return err
	}
	defer job.Close()
	if f.destination.To != "" {
		return f.loadConfig(ctx, job)
	}
	plan, hub, err := job.Plan(f.settings)
	if err != nil {
		return err
	}
	return withSummary(plan.Progress, func() error {
		err := plan.Run(ctx)
		logNotes(job)
		if hint := hub.Resumption(); err != nil && hint != "" && !errors.Is(err, storage.ErrChanged) {
			return fmt.Errorf("%w\n   hint: %s", err, hint)
		}
		return err
	})
}

func (f *importFlags) openConfig(ctx context.Context) (*nqm.Job, error) {
	config, err := nqm.Load(ctx, f.nqm.config, f.nqm.overrides, f.destination.To == "")
	if config == nil {
		return nil, err
	}
	config.OmitExcerpts = len(f.columns.drops) > 0
	var job *nqm.Job
	if err == nil {
		job, err = config.Open(ctx)
	}
	if len(config.Warnings) > 0 {
		fmt.Fprintln(os.Stderr, config.Warnings)
	}
	if ctx.Err() != nil && err != nil {
		err = importer.ErrInterrupted
	}
	return job, err
}

// loadConfig sends a config's rows to the destination of --to.
func (f *importFlags) loadConfig(ctx context.Context, config *nqm.Job) error {
	var job *importer.Job
	err := f.inspectWithProgress(ctx, func() (err error) {
		job, err = config.Inspect(ctx, f.destination, f.options)
		return err
	})
	if err != nil {
		return err
	}
	job.MaxErrors = f.maxErrors
	logNotes(config)
	if err := f.columns.apply(job); err != nil {
		return usageError{err}
	}
	f.reportColumns(job)
	return f.load(ctx, job)
}

func logNotes(job *nqm.Job) {
	for _, note := range job.Notes() {
		slog.Warn(job.Name + ": " + note)
	}
}
