/** Reads the pipeline file into typed settings, and checks them. */
@NullMarked
package dev.firn.engine.config;

import org.jspecify.annotations.NullMarked;
