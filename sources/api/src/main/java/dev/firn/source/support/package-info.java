/** Small tools that several sources need: stored JSON, polling, a file lock. */
@NullMarked
package dev.firn.source.support;

import org.jspecify.annotations.NullMarked;
