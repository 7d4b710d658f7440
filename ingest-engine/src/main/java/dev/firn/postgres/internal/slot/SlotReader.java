package dev.firn.postgres.internal.slot;

/**
 * Fetches a slot's messages ahead of the caller, and keeps the connection alive while the caller is
 * busy. It passes them on unread, in chunks: each message of pgoutput, or keep-alive, behind its
 * length.
 */
public interface SlotReader extends AutoCloseable {
  /** The kind of a message that is not pgoutput's: a position up to which all has been sent. */
  byte KEEPALIVE = 'k';

  /** Where the chunks arrive. A failure to start shows there too. */
  ChunkQueue queue();

  /** Lets the server recycle its log up to a position. Nothing else is ever acknowledged. */
  void acknowledge(long lsn);

  boolean isRunning();

  @Override
  void close();
}
