package dev.firn.source.ability;

/**
 * A {@code Source} whose {@code openSnapshot} may take long, and may be called by a thread of its
 * own while the source is otherwise in use. A service then goes on with its other tables meanwhile.
 * Closing the source must end such a call.
 */
public interface SupportsConcurrentSnapshot {}
