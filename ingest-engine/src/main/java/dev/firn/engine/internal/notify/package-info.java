/** Tells the receiver at {@code notify.url} what a person should know. */
@NullMarked
package dev.firn.engine.internal.notify;

import org.jspecify.annotations.NullMarked;
