package cmd

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/monitor"
	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/progress"
	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/settings"
)

// flags are those of all commands that are no settings.
type flags struct {
	file, logFormat, participants string
	quiet, verbose, dryRun, timer bool
	// realIDs is the word that those may be given out, although the list of participants may have pseudonyms.
	realIDs bool
	// buckets are searched beside the target's own.
	buckets []string
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   program + " [flags] [INPUT...]",
		Short: "Convert Kafka Connect's files into a tree by project, user, topic and hour",
		Long: `Converts the files that Kafka Connect sinks leave in HDFS, S3, Azure or a folder into
PROJECT/USER/TOPIC/DATE_HOUR.csv, writing each record exactly once. Run it again to add what is new.

An input is a root, a topic, a partition or one file. Flags override the environment, which
overrides the settings file: restructure.yml or .yaml in the working folder, unless -F names another.

Exit codes: 0 done, 1 failed, 2 wrong usage or settings, 3 done but some data is damaged or missing.`,
		Example: `  # A folder to a folder
  radar-output-restructure -o out examples/topics

  # A topic in HDFS, to gzip files without duplicates
  radar-output-restructure -n namenode -o out -c gzip -d /topics/android_phone_acceleration

  # A service that polls every minute, cleans, and serves metrics
  radar-output-restructure -F restructure.yml --service -i 60 --cleaner --listen :8080

  # What the cleaner would delete, and why the rest stays
  radar-output-restructure -F restructure.yml --cleaner --no-restructure --dry-run`,
		Version:       currentVersion(),
		Args:          cobra.ArbitraryArgs,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.RunE = a.withSettings(func(ctx context.Context) error { return a.run(ctx, root) })
	root.SetFlagErrorFunc(explainFlag)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetGlobalNormalizationFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "clean" {
			return "cleaner"
		}
		return pflag.NormalizedName(name)
	})

	all := root.PersistentFlags()
	all.StringVarP(&a.flags.file, "config-file", "F", "", "settings `file` (default restructure.yml, if there is one)")
	all.StringP("output-directory", "o", "", "root of the output tree: a `folder` or s3://BUCKET/FOLDER (default output)")
	all.String("tmp-dir", "", "local `folder` for scratch files")
	all.IntP("num-threads", "t", 0, "cores to use (default all)")
	all.StringVar(&a.flags.logFormat, "log-format", "text", "`form` of the log: text or json")
	all.BoolVarP(&a.flags.quiet, "quiet", "q", false, "log only warnings and errors")
	all.BoolVarP(&a.flags.verbose, "verbose", "v", false, "log each file")

	a.addRunFlags(root.Flags())
	// The help sorts the commands by who needs them.
	addGroup := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	addGroup("Converting, which is the program without a command, and:", a.backfillCommand())
	addGroup("Checking:", a.checkCommand(), a.statusCommand(), a.verifyCommand(), a.auditCommand())
	addGroup("Reading the tree:", a.reportCommand(), a.exportCommand(), a.filesCommand(), a.icebergCommand())
	addGroup("Managing the tree:", a.eraseCommand(), a.copyCommand())
	root.AddCommand(manualCommand())
	return root
}

// pollingFlags have no effect on a command that makes one pass over all files.
const pollingFlags = "service interval listen cleaner no-restructure max-files-per-topic"

// addRunFlags lets a command take a run's whole command line. Its help leaves out the flags that have no effect on it.
func (a *app) addRunFlags(set *pflag.FlagSet, unused ...string) {
	set.StringP("nameservice", "n", "", "read HDFS at this name node: `host[:port]`, or several with commas")
	set.StringSlice("input-format", nil, "`types` of the source files to read: avro (default), json or parquet, or several with commas")
	set.StringP("format", "f", "", "`type` of the output files: csv (default), json, parquet, avro or odm")
	set.StringP("compression", "c", "", "`type` of compression: none (default), gzip, zip or zstd")
	set.BoolP("deduplicate", "d", false, "keep only the last of equal rows in each output file")
	set.BoolP("service", "S", false, "keep running, and poll for new files")
	set.IntP("interval", "i", 0, "`seconds` between the polls of a service (default 300)")
	set.String("listen", "", "serve /healthz, /readyz and /metrics at this `address`")
	set.BoolP("cleaner", "C", false, "delete old source files whose rows are all in the output (also --clean)")
	set.Bool("no-restructure", false, "convert nothing: only clean")
	set.IntP("cache-size", "s", 0, "output files open at once (default 100)")
	set.Int("max-files-per-topic", 0, "source files of a topic in one pass (default no limit)")
	set.String("redis", "", "`URI` of a Redis, to share topics between machines")
	set.BoolVar(&a.flags.dryRun, "dry-run", false, "make one pass and tell what it would do, changing nothing")
	set.BoolVar(&a.flags.timer, "timer", false, "print the time spent in each phase, at the end")
	for name := range strings.FieldsSeq(strings.Join(unused, " ")) {
		set.Lookup(name).Hidden = true
	}
}

// withSettings makes a command's body, which starts once the log and the settings are ready.
func (a *app) withSettings(body func(context.Context) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, inputs []string) (err error) {
		a.started = true
		if err := a.startLog(); err != nil {
			return usageError{err}
		}
		if err := a.addBuiltIns(); err != nil {
			return err
		}
		a.input = settings.Input{File: a.flags.file, Getenv: os.Getenv, Flags: givenFlags(command.Flags(), inputs), Known: a.plugins.names()}
		a.settings, err = settings.Load(a.input)
		if err != nil {
			return err
		}
		if threads := a.settings.Worker.NumThreads; threads < runtime.GOMAXPROCS(0) {
			runtime.GOMAXPROCS(threads)
		}
		a.monitor = monitor.New()
		return body(command.Context())
	}
}

func givenFlags(set *pflag.FlagSet, inputs []string) settings.Flags {
	given := settings.Flags{settings.Inputs: inputs}
	set.Visit(func(flag *pflag.Flag) {
		given[flag.Name] = []string{flag.Value.String()}
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			given[flag.Name] = list.GetSlice()
		}
	})
	return given
}

func (a *app) startLog() error {
	options := &slog.HandlerOptions{Level: slog.LevelInfo}
	switch {
	case a.flags.quiet && a.flags.verbose:
		return errors.New("give --quiet or --verbose, not both")
	case a.flags.quiet:
		options.Level = slog.LevelWarn
	case a.flags.verbose:
		options.Level = slog.LevelDebug
	}
	var lines slog.Handler
	switch a.flags.logFormat {
	case "json":
		lines = slog.NewJSONHandler(a.stderr, options)
	case "text":
		lines = slog.NewTextHandler(a.stderr, options)
		if terminal := progress.OnTerminal(a.stderr); terminal != nil {
			lines = progress.ForPeople(terminal, options.Level.Level())
			if !a.flags.quiet {
				a.terminal = terminal
			}
		}
	default:
		return fmt.Errorf("--log-format is %q, and must be text or json", a.flags.logFormat)
	}
	handler, flush, err := monitor.WithSentry(lines, os.Getenv, currentVersion())
	if err != nil {
		return err
	}
	a.log, a.closers = slog.New(handler), append(a.closers, flush)
	slog.SetDefault(a.log) // for storage and plug-ins
	redis.SetLogger(redisLog{a.log})
	return nil
}
