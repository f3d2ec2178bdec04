package app

import (
	"cmp"
	"log/slog"

	"github.com/spf13/cobra"

	"datastash/internal/server/cluster"
)

func init() { commands = append(commands, workerCommand) }

func workerCommand() *cobra.Command {
	var server cluster.Server
	var worker cluster.Worker
	cmd := &cobra.Command{
		Use:   "worker --nats URL",
		Short: "Load the shards of imports that are shared through NATS",
		Long: `Load the shards of imports that are shared through NATS.

Jobs come from import --nats and serve --nats. A worker fetches URLs, and opens
only the files under a --root, which must have the same paths on every machine.
On a signal it hands its shard to another worker, and ends.`,
		Example: `  datastash worker --nats nats://queue:4222 --root /mnt/exports
  datastash import /mnt/exports/sales.csv --to postgres://db/shop --nats nats://queue:4222`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if worker.Threads < 0 {
				return usagef("--pipeline.workers must be at least 1")
			}
			if err := cmp.Or(server.Check(), worker.Check()); err != nil {
				return usageError{err}
			}
			ctx := untilSignal(cmd.Context())
			client, err := cluster.Connect(ctx, server)
			if err != nil {
				return err
			}
			defer client.Close()
			if len(worker.Roots) == 0 {
				slog.Warn("without a --root, this worker reads only URLs")
			}
			slog.Info("listening for jobs on " + client.Name)
			return worker.Run(ctx, client)
		},
	}
	natsFlags(cmd, &server, "take jobs from the NATS server at `URL`")
	flags := cmd.Flags()
	flags.StringArrayVar(&worker.Roots, "root", nil, "let jobs name files under a directory, or an s3:// or sftp:// `location`")
	flags.BoolVar(&worker.AllowsPrograms, "allow-programs", false, "run a job's filters that start a program, such as pipe")
	flags.IntVarP(&worker.Threads, "pipeline.workers", "w", 0, "load a shard with `N` threads (default: one for each core, up to 8)")
	flags.StringVar(&worker.DataDir, "path.data", "", "keep state in `FOLDER` (default: $XDG_STATE_HOME/datastash)")
	return cmd
}
