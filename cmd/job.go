package cmd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/progress"
	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure"
	"github.com/radaroutputrestructure/radar-output-restructure/source"
)

// jobOptions turns the settings into parts. Its only request asks Redis what kind of server it is.
func (a *app) jobOptions() (options restructure.Options, _ error) {
	s := a.settings
	if len(s.Paths.Inputs) == 0 {
		return options, usageError{errors.New("there is no input: name a folder, as in '" + program + " -o out examples/topics', or set paths.inputs")}
	}
	layout, err := a.newLayout()
	if err != nil {
		return options, err
	}
	naming, err := a.naming(layout)
	if err != nil {
		return options, err
	}
	options = a.shapeOptions(layout)
	options.Inputs = s.Paths.Inputs
	options.Index = source.IndexOptions{
		Naming:       naming,
		FullInterval: s.Source.Index.FullSyncInterval.Duration(), EmptyInterval: s.Source.Index.EmptyDirectorySyncInterval.Duration(),
	}
	options.Source, err = a.openSource()
	if err != nil {
		return options, err
	}
	options.Target, err = a.openTarget()
	if err != nil {
		return options, err
	}
	options.Registry, err = a.openRegistry()
	return options, err
}

// shapeOptions are those of a job but for its source, target and Redis.
func (a *app) shapeOptions(layout *layout) restructure.Options {
	s := a.settings
	return restructure.Options{
		ManyBuckets: s.Paths.Bucket.Format != "",
		Format:      layout.format,
		Compression: layout.compression,
		Topic: func(name string) restructure.TopicOptions {
			topic := s.Topic(name)
			return restructure.TopicOptions{
				Exclude: topic.Exclude, Template: layout.templates[topic.PathKey],
				ExcludeFields: topic.ExcludeFields, Deduplication: format.Deduplication(topic.Deduplication), Retention: topic.Retention,
			}
		},
		IncludeProjects:  s.IncludeProjectIDs,
		OmitSchemaFiles:  !s.Format.SchemaFiles,
		NamedTopics:      slices.Sorted(maps.Keys(s.Topics)),
		MinimumAge:       s.Worker.MinimumFileAge.Duration(),
		Lag:              2 * s.Service.Interval.Duration(),
		MaxFilesPerTopic: s.Worker.MaxFilesPerTopic,
		BatchRecords:     int64(s.Worker.CacheOffsetsSize),
		OpenFiles:        s.Worker.CacheSize,
		TempDir:          s.Paths.Temp,
		DryRun:           a.flags.dryRun,
		Log:              a.log,
		Observe:          a.observe,
	}
}

func (a *app) newJob() (*restructure.Job, error) {
	options, err := a.jobOptions()
	if err != nil {
		return nil, err
	}
	if err := a.checkLocalInputs(); err != nil {
		return nil, err
	}
	return restructure.New(options)
}

// logPlaces does so since a plain path is on whatever storage the settings name.
func (a *app) logPlaces() {
	a.log.Info("working on", "inputs", strings.Join(a.settings.InputURLs(), " "), "output", a.settings.OutputURL())
}

// watch runs one pass of a task, with a progress bar and a summary. A pass that
// ends well but met damage gives errDamaged.
func (a *app) watch(ctx context.Context, task progress.Task, pass func(context.Context) error) error {
	err := a.watchAlone(ctx, task, pass)
	switch {
	case err != nil:
	case a.tally.Unread() > 0:
		return fmt.Errorf("%w: %d files of a sink are not read, and the advice above has the setting that reads them", errDamaged, a.tally.Unread())
	case a.tally.FoundDamage():
		return fmt.Errorf("%w: the errors above name the files, and verify tells what the output lacks", errDamaged)
	case a.tally.SawNothing() && !a.serving.Load():
		a.log.Warn(noFiles)
	}
	return err
}

// watchAlone is watch for work that draws its own conclusions.
func (a *app) watchAlone(ctx context.Context, task progress.Task, pass func(context.Context) error) error {
	a.tally = progress.Start(task, a.terminal, a.flags.dryRun)
	err := pass(ctx)
	a.tally.Finish(a.log, err != nil || a.serving.Load())
	if a.flags.timer {
		a.tally.PrintTimes(a.stderr)
	}
	return err
}

func (a *app) observe(event restructure.Event) {
	if a.tally == nil {
		return
	}
	a.tally.Observe(event)
	a.monitor.Observe(string(a.tally.Task), event)
	if event.Kind == restructure.OutputWritten && a.flags.dryRun {
		a.log.Debug("would write", "output", event.Name, "rows", event.Count)
	}
}
