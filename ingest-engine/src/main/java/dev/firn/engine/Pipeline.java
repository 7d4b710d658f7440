package dev.firn.engine;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.engine.config.PipelineFile;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.runtime.IngestEngine;
import dev.firn.engine.runtime.SessionOutcome;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A pipeline file, ready to run in this JVM. It is immutable, and holds no connection.
 *
 * <pre>{@code
 * Pipeline pipeline = Pipeline.load(Path.of("firn.yaml"));
 * SyncResult result = pipeline.sync();
 * }</pre>
 *
 * <p>The JVM needs {@code --add-opens=java.base/java.nio=ALL-UNNAMED}. Failures are {@code
 * FirnException}s, whose type says who must act.
 */
public final class Pipeline {
  private static final Logger LOG = LoggerFactory.getLogger(Pipeline.class);

  private final PipelineSettings settings;

  private Pipeline(PipelineSettings settings) {
    this.settings = settings;
  }

  /**
   * Reads and checks a pipeline file. Its variables come from the environment.
   *
   * @throws FirnException.BadSettings which names the line and the key
   */
  public static Pipeline load(Path file) {
    return load(file, System.getenv());
  }

  /** The same, with the values of its {@code ${NAME}}s. */
  public static Pipeline load(Path file, Map<String, String> variables) {
    return new Pipeline(PipelineFile.load(file, variables));
  }

  /**
   * Checks the text of a pipeline file.
   *
   * @param folder where its relative paths start
   * @param variables the values of its {@code ${NAME}}s, which need no quoting
   * @throws FirnException.BadSettings which names the line and the key
   */
  public static Pipeline parse(String yaml, Path folder, Map<String, String> variables) {
    return new Pipeline(PipelineFile.parse(yaml, folder.resolve("(pipeline text)"), variables));
  }

  public String name() {
    return settings.name();
  }

  /** Catches up to where the source's log ends now, as {@code firn sync} does. */
  public SyncResult sync() {
    return result(engine().sync());
  }

  /** The same, but ends at the first commit after so long. The next sync goes on from there. */
  public SyncResult sync(Duration budget) {
    IngestEngine engine = engine();
    engine.finishWithin(budget);
    return result(engine.sync());
  }

  /**
   * Follows the source on a thread of its own, continuously or on the file's {@code schedule}, as
   * {@code firn run} does. That thread keeps the JVM alive until the result is closed.
   */
  public RunningPipeline start() {
    IngestEngine engine = engine();
    if (settings.service().http().isPresent()) {
      LOG.warn("Only the firn command serves http, so {} runs without it.", name());
    }
    return new RunningPipeline(engine, name());
  }

  /**
   * Removes what the pipeline has made in its source, as {@code firn detach} does, so that the
   * source keeps no log for it. The lake stays, but only {@code firn recopy --all} can take it
   * further.
   */
  public void detach() {
    new IngestEngine(settings).detach();
  }

  /** Opens the pipeline's lake, to read its tables. The caller closes it. */
  public Lake openLake() {
    return settings.lake().open();
  }

  /** Names the pipeline and its lake, and no secret. */
  @Override
  public String toString() {
    return name() + " into " + settings.lake();
  }

  private IngestEngine engine() {
    PipelineContext.requireArrowAccess();
    return new IngestEngine(settings);
  }

  private static SyncResult result(SessionOutcome outcome) {
    return new SyncResult(
        outcome.complete(),
        outcome.checkpoint().map(last -> last.position().text()),
        outcome.rowsCopied(),
        outcome.changes(),
        outcome.parked());
  }
}
