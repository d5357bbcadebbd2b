package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/radaroutputrestructure/radar-output-restructure/cleaner"
	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/progress"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure"
	"github.com/radaroutputrestructure/radar-output-restructure/source"
)

// cleanerPatience outlasts another process's turn, and the lease of one that was killed.
const cleanerPatience = 40 * time.Second

// task is restructuring or cleaning.
type task struct {
	name     progress.Task
	interval time.Duration
	pass     func(context.Context) error
}

// run is the main job, once or as a service.
func (a *app) run(ctx context.Context, root *cobra.Command) error {
	s := a.settings
	if s.CleanerHeldBack {
		a.log.Warn("the cleaner stays off, since -o names another tree than the settings do: add --cleaner to delete the source files that this one holds")
	}
	if !s.Worker.Enable && !s.Cleaner.Enable && s.Service.Enable && !a.flags.dryRun && (s.Iceberg.Enable || s.Iceberg.Listen != "") {
		return a.serve(ctx, tablesFlags{}, restructure.Options{}, nil)
	}
	if !s.Worker.Enable && !s.Cleaner.Enable {
		return s.Problem("worker.enable", errors.New("with the cleaner off too, there is nothing to do: add --cleaner"))
	}
	options, err := a.jobOptions()
	if err != nil {
		return err
	}
	if err := checkCommandWord(ctx, root, options); err != nil {
		return err
	}
	a.serving.Store(s.Service.Enable && !a.flags.dryRun)
	if a.serving.Load() {
		options.PollInterval = s.Service.Interval.Duration()
	} else if err := a.checkLocalInputs(); err != nil {
		return err
	}
	job, err := restructure.New(options)
	if err != nil {
		return err
	}
	a.logPlaces()
	var tasks []task
	if s.Worker.Enable {
		tasks = append(tasks, task{progress.Restructure, s.Service.Interval.Duration(), job.Run})
	}
	if s.Cleaner.Enable {
		expire := a.newExpiry(options)
		clean := func(ctx context.Context) error { return errors.Join(a.clean(ctx, job), expire(ctx)) }
		tasks = append(tasks, task{progress.Clean, s.Cleaner.Interval.Duration(), clean})
	}
	if a.serving.Load() {
		return a.serve(ctx, tablesFlags{}, options, tasks)
	}
	return a.runOnce(ctx, tasks)
}

// runOnce cleans even after a failure: a topic that fails must not fill the source with the others' files.
func (a *app) runOnce(ctx context.Context, tasks []task) (failure error) {
	if err := a.serveMetrics(); err != nil {
		return err
	}
	a.monitor.SetReady(true)
	var damage error
	for _, task := range tasks {
		err := a.watch(ctx, task.name, task.pass)
		if errors.Is(err, errDamaged) {
			damage = err
			continue
		}
		failure = cmp.Or(failure, err)
		if err != nil && !a.tally.TopicsFailed() {
			break
		}
	}
	return cmp.Or(failure, damage)
}

func (a *app) clean(ctx context.Context, job *restructure.Job) error {
	s := a.settings
	var printing sync.Mutex
	return cleaner.Clean(ctx, job, cleaner.Options{
		Age:              s.Cleaner.Age.Duration(),
		TrustsNewTree:    s.TrustsNewTree,
		MaxFilesPerTopic: s.Cleaner.MaxFilesPerTopic,
		Keep:             func(topic string) bool { return s.Topic(topic).ExcludeFromDelete },
		Patience:         min(cleanerPatience, s.Cleaner.Interval.Duration()),
		Log:              a.log,
		Observe: func(file *source.File, verdict cleaner.Verdict) {
			a.tally.Judged(verdict)
			printing.Lock()
			defer printing.Unlock()
			switch {
			case a.flags.dryRun && verdict == cleaner.Deleted:
				fmt.Fprintf(a.stdout, "would delete %s\n", progress.Printable(file.Path))
			case a.flags.dryRun:
				fmt.Fprintf(a.stdout, "would keep   %s: %s\n", progress.Printable(file.Path), verdict)
			case verdict == cleaner.Deleted:
				a.log.Debug("deleted a source file", "file", file.Path)
				a.monitor.Deleted(file.Topic)
			case verdict == cleaner.RowsMissing, verdict == cleaner.NotFound:
				a.monitor.TreeFault(file.Topic)
			}
		},
	})
}
