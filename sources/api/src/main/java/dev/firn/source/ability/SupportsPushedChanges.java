package dev.firn.source.ability;

/**
 * Marks the {@code SourceSettings} of a pipeline whose changes a user's program hands to Firn. They
 * cannot be read again, so a table that another engine has changed is not parked for a recopy.
 */
public interface SupportsPushedChanges {}
