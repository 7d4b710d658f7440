package dev.firn.engine.service;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.source.Source;
import dev.firn.source.ability.SupportsServerLock;
import dev.firn.source.support.PipelineFileLock;
import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The locks of a lease's holder. They end with its process, so one that is free proves without any
 * wait that the holder is gone. There are two: the source's lock, if that is in the server, and a
 * file with the holder's id in its name, which only a process on the same disk can find.
 */
final class HolderLocks {
  private static final Logger LOG = LoggerFactory.getLogger(HolderLocks.class);

  private final String pipeline;
  private final Path folder;
  private final Supplier<Source> sources;
  private volatile boolean trusted = true;

  HolderLocks(PipelineSettings settings, Supplier<Source> sources) {
    this.pipeline = settings.name();
    this.folder = settings.lockFolder();
    this.sources = sources;
  }

  /** Locks this service's own file. The caller closes it. */
  PipelineFileLock lockFile(Lease.Holder self) {
    return PipelineFileLock.acquire(folder, fileName(self.id()));
  }

  /** Removes the files of services that are gone, except for that of the one that is named. */
  void removeFilesExcept(Lease.Holder kept) {
    String pattern = PipelineFileLock.fileName(fileName("*"));
    try (DirectoryStream<Path> files = Files.newDirectoryStream(folder, pattern)) {
      for (Path file : files) {
        if (!file.equals(fileOf(kept))) {
          Files.deleteIfExists(file);
        }
      }
    } catch (IOException e) {
      LOG.debug("Could not remove old lock files: {}", Failures.describe(e));
    }
  }

  void removeFile(Lease.Holder holder) {
    try {
      Files.deleteIfExists(fileOf(holder));
    } catch (IOException e) {
      LOG.debug("Could not remove a lock file: {}", Failures.describe(e));
    }
  }

  /**
   * For a service that was taken for gone while it lived. Two that read different replicas, or
   * share a disk whose locks do not reach other machines, each see a free lock, and would otherwise
   * take the lease from one another for ever.
   */
  void distrust() {
    trusted = false;
  }

  /** Whether the holder has died or lost the source's lock. False if the locks do not tell. */
  boolean proveGone(Lease lease) {
    if (!trusted) {
      return false;
    }
    if (PipelineFileLock.isAbandoned(folder, fileName(lease.holder().id()))) {
      return true;
    }
    if (!lease.writing()) {
      return false;
    }
    try (Source source = sources.get()) {
      // That the lock is free in another server says nothing of the holder.
      return source instanceof SupportsServerLock server
          && !server.isLocked()
          && (lease.source().isEmpty() || lease.hasSource(Lease.identify(source)));
    } catch (FirnException e) {
      LOG.debug("Could not ask the source about its lock", e);
      return false;
    }
  }

  /** Takes the source's lock from a holder that no longer answers, if it still has that. */
  void breakLock(Lease.Holder holder) {
    try (Source source = sources.get()) {
      if (source instanceof SupportsServerLock server) {
        server.breakLock(holder.pid(), holder.host());
      } else {
        PipelineFileLock.breakLock(folder, pipeline, holder.pid());
      }
    }
  }

  private Path fileOf(Lease.Holder holder) {
    return folder.resolve(PipelineFileLock.fileName(fileName(holder.id())));
  }

  /** The id comes from the lake, so it must not be able to name another file. */
  private String fileName(String id) {
    return pipeline + ".service-" + id.replaceAll("[^0-9a-f*]", "");
  }
}
