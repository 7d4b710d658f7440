package dev.firn.postgres.internal.slot;

/**
 * Fetches a slot's messages ahead of the caller, and keeps the connection alive while the caller is
 * busy. It passes them on undecoded, in chunks. A chunk is a series of pgoutput messages and
 * keep-alives, each preceded by its length.
 *
 * <p>A reader reports a flushed position only in the one message that acknowledges it, and none in
 * all others. The slot keeps what was acknowledged. But the server counts no client without a
 * flushed position as a synchronous standby, and at a shutdown it waits only until such a client
 * has received the log, not until the lake has it.
 */
public interface SlotReader extends AutoCloseable {
  /**
   * The type byte of a keep-alive, which pgoutput does not use. An LSN follows, up to which
   * everything has been sent.
   */
  byte KEEPALIVE = 'k';

  /**
   * The only byte of a reader's last message, if the server has failed to encode the next change of
   * the current transaction. Unlike a failure, it comes after all that the server has sent.
   */
  byte UNDECODABLE = 'u';

  /** Times in the replication protocol count from the year 2000, not from 1970. */
  long MICROS_UNTIL_2000 = 946_684_800_000_000L;

  /** Where the chunks arrive. A failure to start shows there too. */
  ChunkQueue queue();

  /** Lets the server recycle its log up to a position. Nothing else is ever acknowledged. */
  void acknowledge(long lsn);

  boolean isRunning();

  @Override
  void close();
}
