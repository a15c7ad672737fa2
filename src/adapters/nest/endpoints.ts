import { type ExecutionContext, RequestMethod, type Type } from '@nestjs/common';
import { METHOD_METADATA, SSE_METADATA } from '@nestjs/common/constants.js';
import { MetadataScanner, type ModulesContainer } from '@nestjs/core';
import { IdempotencyError } from '../../core/base/error.ts';
import type { HttpSettings } from '../../http/options.ts';
import { withOverrides } from '../app/settings.ts';
import { hasLostOptions, OPTIONS } from './metadata.ts';
import { answersItself, type Method, WRAPPED_NAME, wrapMethod } from './method.ts';
import type { Endpoint } from './method-run.ts';
import { type IdempotentOptions, type ModuleOptions, nestSettings } from './options.ts';
import { listHeader } from './swagger.ts';

/** Nest prints this token if the module was not imported. */
export const ENDPOINTS = 'IdempotencyModule.forRoot()';

const CHANGING_VERBS = ['POST', 'PUT', 'PATCH', 'DELETE'];

/**
 * An app's endpoints. They are prepared as its providers are made: after every decorator has been applied, in
 * whatever order or base class, and before Nest or Swagger reads the methods. A bad option stops the start.
 */
export class Endpoints {
  readonly #byController = new Map<Type, Map<string, Endpoint>>();
  readonly #options: ModuleOptions;
  readonly #settings: HttpSettings;
  readonly #modules: ModulesContainer;

  constructor(options: ModuleOptions, modules: ModulesContainer) {
    this.#options = options;
    this.#modules = modules;
    this.#settings = nestSettings(options);
    for (const { controllers } of modules.values())
      for (const { metatype } of controllers.values()) this.#prepare(metatype as Type);
  }

  /** Nest calls the method of the instance, which a constructor may have replaced with a bound copy. */
  onModuleInit(): void {
    for (const { controllers } of this.#modules.values())
      for (const { metatype, instance } of controllers.values())
        for (const name of this.#byController.get(metatype as Type)?.keys() ?? [])
          if (!Reflect.hasMetadata(WRAPPED_NAME, Reflect.get(instance, name)))
            throw misplaced(
              metatype as Type,
              name,
              'is replaced in the constructor, so it would run unprotected. Do not bind or reassign it',
            );
  }

  /** `undefined` for a message handler that only shares a controller with endpoints. */
  of(context: ExecutionContext): Endpoint | undefined {
    const [controller, handler] = [context.getClass(), context.getHandler()];
    const isHttp = context.getType() === 'http';
    const endpoint = this.#byController.get(controller)?.get(Reflect.getMetadata(WRAPPED_NAME, handler));
    if (isHttp && endpoint) return endpoint;
    const isBystander = this.#byController.has(controller) && !Reflect.hasMetadata(OPTIONS, handler);
    if (!isHttp && isBystander) return undefined;
    throw misplaced(controller, handler.name, 'is not an HTTP route of a controller. Use once() instead');
  }

  #prepare(controller: Type): void {
    const endpoints = new Map<string, Endpoint>();
    this.#byController.set(controller, endpoints);
    const ofController: IdempotentOptions | undefined = Reflect.getMetadata(OPTIONS, controller);

    for (const name of new MetadataScanner().getAllMethodNames(controller.prototype)) {
      const method: Method = controller.prototype[name];
      if (hasLostOptions(controller, name))
        throw misplaced(
          controller,
          name,
          'would run unprotected, because another decorator has replaced the method or its class. Move @Idempotent() above that decorator',
        );
      const ofMethod: IdempotentOptions | undefined = Reflect.getMetadata(OPTIONS, method);
      const verb = RequestMethod[Reflect.getMetadata(METHOD_METADATA, method)];
      if (!verb || !(ofMethod ?? ofController)) continue;

      const own = { ...withOverrides(ofController ?? {}, ofMethod) };
      // On a PATCH route of its own, the default of only POST would make the decorator do nothing.
      const isUnlisted = ofMethod && CHANGING_VERBS.includes(verb) && !this.#settings.methods.includes(verb);
      if (isUnlisted) own.methods ??= [verb];
      const settings =
        Object.keys(own).length > 0 ? nestSettings(withOverrides(this.#options, own)) : this.#settings;
      const isProtected = verb === 'ALL' || settings.methods.includes(verb);
      if (isProtected && Reflect.getMetadata(SSE_METADATA, method))
        throw misplaced(controller, name, 'sends server-sent events, which cannot be replayed');

      const wrapper = wrapMethod(controller, name);
      if (isProtected && !settings.key) listHeader(wrapper, settings.required);
      endpoints.set(name, { settings, answersItself: answersItself(controller, name) });
    }
  }
}

function misplaced(controller: Type, name: string, problem: string): IdempotencyError {
  return new IdempotencyError('options_invalid', `@Idempotent(): ${controller.name}.${name} ${problem}.`);
}
