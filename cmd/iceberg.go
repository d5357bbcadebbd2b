package cmd

import (
	"cmp"
	"context"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/iceberg"
	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/progress"
	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/settings"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

type tablesFlags struct {
	topics, projects  []string
	tag, removeTag    string
	service, listTags bool
}

func (a *app) icebergCommand() *cobra.Command {
	var flags tablesFlags
	command := &cobra.Command{
		Use:   "iceberg [flags]",
		Short: "Bring an Apache Iceberg table of each topic up to date",
		Long: `Keeps a table at WAREHOUSE/TOPIC that Trino, Spark, Polars and PyIceberg can query. It reads only what has changed
since the last sync, and can be repeated or stopped at any point. It needs no source and no Redis.`,
		Example: `  radar-output-restructure iceberg -o out --warehouse lake
  radar-output-restructure iceberg -o out --warehouse lake --tag paper-2024
  radar-output-restructure iceberg -F restructure.yml --warehouse s3://lake/study --service`,
		Args: onlyFlags("name the tree with -o, and the tables' place with --warehouse"),
		RunE: a.withSettings(func(ctx context.Context) error {
			switch {
			case flags.service:
				a.settings.Iceberg.Enable = true
				return a.serve(ctx, flags, restructure.Options{}, nil)
			case flags.listTags || flags.removeTag != "":
				return a.manageTags(ctx, flags)
			}
			return a.syncOnce(ctx, flags)
		}),
	}
	set := command.Flags()
	set.String("warehouse", "", "`place` of the tables: a folder, s3://BUCKET/FOLDER or abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/FOLDER")
	set.Var((*repeated)(&flags.topics), "topic", "only this `topic`; repeat it for more")
	set.Var((*repeated)(&flags.projects), "project", "make the warehouse for only the project with this `ID`; repeat it for more")
	set.StringVar(&flags.tag, "tag", "", "keep the rows that each table has after this sync for good, under this `name`")
	set.BoolVar(&flags.listTags, "list-tags", false, "list the tags, and do not sync")
	set.StringVar(&flags.removeTag, "remove-tag", "", "remove the tag with this `name`, and do not sync")
	set.StringSliceVar(&a.flags.buckets, "bucket", nil, "also search these `buckets`, if paths.bucket spreads the tree")
	set.BoolVarP(&flags.service, "service", "S", false, "keep running: sync every iceberg.interval, and serve the REST catalog at iceberg.listen")
	set.String("listen", "", "with --service, serve /healthz, /readyz and /metrics at this `address`")
	command.MarkFlagsMutuallyExclusive("tag", "list-tags", "remove-tag", "service")
	return command
}

func (a *app) manageTags(ctx context.Context, flags tablesFlags) error {
	warehouse, _, err := a.openTables(flags)
	if err != nil {
		return err
	}
	if flags.removeTag != "" {
		return warehouse.RemoveTag(ctx, flags.topics, flags.removeTag)
	}
	tags, err := warehouse.Tags(ctx, flags.topics)
	if err != nil {
		return err
	}
	lines := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(lines, "topic\ttag\tsnapshot\trecords")
	for _, tag := range tags {
		fmt.Fprintf(lines, "%s\t%s\t%s\t%s\n", tag.Topic, tag.Name, tag.Made.Format(time.RFC3339), tag.Records)
	}
	return lines.Flush()
}

func (a *app) openWarehouse(place settings.Warehouse) (*iceberg.Warehouse, error) {
	state := cmp.Or(place.Root, "/") // since a blank one would be a folder of its own
	storage, err := a.openStorage("warehouse", place.Storage, target.StoreOptions{Root: place.Root, State: state, TempDir: a.settings.Paths.Temp})
	return &iceberg.Warehouse{Location: place.Location, Storage: storage}, err
}

// openTables gives the warehouse of the settings, and all options but an observer.
func (a *app) openTables(flags tablesFlags) (*iceberg.Warehouse, iceberg.Options, error) {
	s := a.settings
	options := iceberg.Options{Topics: flags.topics, Projects: flags.projects, Tag: flags.tag, Retention: s.Iceberg.Retention.Duration(), Log: a.log}
	place, err := s.Warehouse(s.Iceberg.Warehouse)
	if err == nil {
		err = s.CheckApart(place)
	}
	if err == nil {
		options.Tree, err = a.openAnyTree(a.flags.buckets)
	}
	if err != nil {
		return nil, options, err
	}
	warehouse, err := a.openWarehouse(place)
	return warehouse, options, err
}

func (a *app) syncOnce(ctx context.Context, flags tablesFlags) error {
	warehouse, options, err := a.openTables(flags)
	if err != nil {
		return err
	}
	if err := a.checkLocalTree(); err != nil {
		return err
	}
	return a.sync(ctx, warehouse, options)
}

// sync has a tally of its own, since it may run beside a conversion.
func (a *app) sync(ctx context.Context, warehouse *iceberg.Warehouse, options iceberg.Options) error {
	tally := progress.Start(progress.Iceberg, a.terminal, false)
	options.Observe = func(event restructure.Event) {
		tally.Observe(event)
		if event.Kind == restructure.TopicFailed {
			a.monitor.Failed(string(progress.Iceberg), event.Topic)
		}
	}
	err := warehouse.Sync(ctx, options)
	tally.Finish(a.log, err != nil || a.serving.Load())
	return err
}

// startTables serves the REST catalog, and gives the task that syncs the tables, as far as the settings ask for those.
// A process that converts takes itself for the tree's only writer, between two full listings.
func (a *app) startTables(flags tablesFlags, converts bool) ([]restructure.Task, error) {
	s := a.settings.Iceberg
	if !s.Enable && s.Listen == "" {
		return nil, nil
	}
	warehouse, options, err := a.openTables(flags)
	if err == nil {
		err = a.listen("iceberg.listen", s.Listen, warehouse.Catalog(s.Token, a.log), "serving the REST catalog")
	}
	if err != nil || !s.Enable {
		return nil, err
	}
	var writes int64
	var began, idleUntil time.Time
	options.OnIdle = func(until time.Time) { idleUntil = until }
	syncIfDue := func(ctx context.Context) (err error) {
		isUnwritten := converts && writes == a.targetWrites.Load() && time.Since(began) < a.settings.Source.Index.FullSyncInterval.Duration()
		if !isUnwritten || !time.Now().Before(idleUntil) {
			writes, began, idleUntil = a.targetWrites.Load(), time.Now(), time.Time{}
			err = a.sync(ctx, warehouse, options)
		}
		if err == nil || ctx.Err() == nil {
			a.notePass(progress.Iceberg, err)
		}
		return err
	}
	a.monitor.Started(string(progress.Iceberg))
	return []restructure.Task{{Interval: s.Interval.Duration(), Run: syncIfDue}}, nil
}
